// Designated initialisers also hold the members to their order.
#include <cliffless/c_api.h>
#include <cliffless/error.h>
#include <cliffless/ops.h>
#include <cliffless/threads.h>
#include <cliffless/view.h>

#include <type_traits>

using namespace cliffless;

static_assert(std::is_base_of_v<std::invalid_argument, Error> && kMaxRank >= 6);
static_assert(is_float(DType::kFloat32) && is_float(DType::kFloat64) && is_float(DType::kFloat16) &&
              is_float(DType::kBFloat16) && size_of(DType::kBool) == 1 &&
              size_of(DType::kUInt8) == 1 && size_of(DType::kInt8) == 1 &&
              size_of(DType::kInt16) == 2 && size_of(DType::kInt32) == 4 &&
              kDTypeSizes[static_cast<int>(DType::kInt64)] == 8);

class Serial final : public ThreadHost {
  int count() const override { return 1; }
  void run(int workers, void (*body)(void*, int), void* context) const override {
    for (int worker = 0; worker < workers; ++worker) body(context, worker);
  }
};

bool use_the_c_api() {
  cliffless_disable();
  return cliffless_enable() != cliffless_stats() && cliffless_start_report() != cliffless_report();
}

void use_every_op(const Serial& threads, const Allocate& allocate) {
  set_thread_host(&threads);
  const View whole{
      .data = nullptr, .dtype = DType::kFloat32, .rank = 1, .size = Extents{1}, .stride = {1}};
  const View v = whole.present() ? whole.sliced(0, 0, whole.elements(), 1).shifted(0)
                                 : View::contiguous(whole.as<float>(), DType::kFloat32, {1});

  const ConvProblem c{.input = v,
                      .weight = v,
                      .bias = v,
                      .output = v,
                      .stride = {1, 1, 1},
                      .padding = {},
                      .dilation = {1, 1, 1},
                      .groups = 1,
                      .transposed = false};
  conv(c), conv_backward_input(c), conv_backward_weight(c);
  matmul(MatmulProblem{.a = v, .b = v, .addend = v, .output = v, .alpha = 1, .beta = 1});
  batch_norm(BatchNormProblem{.input = v,
                              .output = v,
                              .weight = v,
                              .bias = v,
                              .running_mean = v,
                              .running_var = v,
                              .mean = v,
                              .invstd = v,
                              .training = true,
                              .momentum = 0.1,
                              .eps = 1e-5});
  batch_norm_backward(BatchNormBackwardProblem{.grad_output = v,
                                               .input = v,
                                               .weight = v,
                                               .mean = v,
                                               .spread = v,
                                               .grad_input = v,
                                               .grad_weight = v,
                                               .grad_bias = v,
                                               .training = true,
                                               .eps = 1e-5});
  affine_grid(AffineGridProblem{.theta = v, .grid = v, .align_corners = true});
  for (const auto mode :
       {Interpolation::kBilinear, Interpolation::kNearest, Interpolation::kBicubic}) {
    for (const auto padding : {Padding::kZeros, Padding::kBorder, Padding::kReflection}) {
      const GridSampleProblem g{.input = v,
                                .grid = v,
                                .theta = v,
                                .output = v,
                                .interpolation = mode,
                                .padding = padding,
                                .align_corners = true};
      grid_sample(g);
      grid_sample_backward(
          GridSampleBackwardProblem{.forward = g, .grad_input = v, .grad_grid = v});
    }
  }
  for (const auto mode :
       {ResizeMode::kNearest, ResizeMode::kNearestExact, ResizeMode::kLinear, ResizeMode::kCubic}) {
    const ResizeProblem r{.input = v,
                          .output = v,
                          .mode = mode,
                          .align_corners = false,
                          .antialias = false,
                          .scale_factor = {}};
    resize(r), resize_backward(r);
  }
  const PoolWindow window{.size = {}, .stride = {}, .padding = {}, .dilation = {}};
  const AvgPoolProblem a{.input = v,
                         .output = v,
                         .window = window,
                         .adaptive = false,
                         .count_include_pad = true,
                         .divisor = 0};
  avg_pool(a), avg_pool_backward(a);
  const MaxPoolProblem m{.input = v, .output = v, .indices = v, .window = window};
  max_pool(m), max_pool_backward(m);
  const RoiAlignProblem b{.input = v,
                          .boxes = v,
                          .output = v,
                          .spatial_scale = 1,
                          .sampling_ratio = 0,
                          .aligned = true};
  roi_align(b), roi_align_backward(b);
  nms(NmsProblem{.boxes = v, .scores = v, .iou_threshold = 0.5, .allocate = allocate});
  nonzero(NonzeroProblem{.input = v, .allocate = allocate});
  masked_select(MaskedSelectProblem{.input = v, .mask = v, .dim = 0, .allocate = allocate});
}
