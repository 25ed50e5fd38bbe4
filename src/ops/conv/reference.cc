// A convolution and its gradients are sums over the same terms. Each term ties an element of the
// input, one of the weight and one of the output, and adds the product of two to the third.
//
// The window slides over the `image`, once for each element of the `map`. Those are the input and
// the output, or the other way round in a transposed convolution.
#include "core/element.h"
#include "core/layout.h"
#include "ops/conv/problem.h"

namespace cliffless::convolution {
namespace {

// The index of each dimension of the element with row-major position `index`.
Extents indices_of(const View& view, int64_t index) {
  Extents at{};
  for (int dim = view.rank - 1; dim >= 0; --dim) {
    at[dim] = index % view.size[dim];
    index /= view.size[dim];
  }
  return at;
}

int64_t offset_at(const View& view, const Extents& at) {
  int64_t offset = 0;
  for (int dim = 0; dim < view.rank; ++dim) offset += at[dim] * view.stride[dim];
  return offset;
}

class Definition {
 public:
  explicit Definition(const ConvProblem& p)
      : p_(p),
        image_(p.transposed ? p.output : p.input),
        map_(p.transposed ? p.input : p.output),
        window_(p.weight.sliced(0, 0, 1).sliced(1, 0, 1)),
        channels_(p.weight.size[1]),
        maps_(p.weight.size[0] / p.groups) {}

  Terms of_map(int64_t place) const {
    const Extents out = indices_of(map_, place);
    Terms terms;
    for (int64_t t = 0; t < window_.elements(); ++t) {
      Extents tap = indices_of(window_, t), in{out[0], out[1] / maps_ * channels_};
      tap[0] = out[1];
      const bool inside = locate(out, tap, in);
      const int64_t x = offset_at(image_, in), w = offset_at(p_.weight, tap);
      for (int64_t c = 0; c < channels_; ++c) {
        terms += (inside ? read(image_, x + c * image_.stride[1]) : 0) *
                 read(p_.weight, w + c * p_.weight.stride[1]);
      }
    }
    return terms;
  }

  Terms of_image(int64_t place) const {
    const Extents in = indices_of(image_, place);
    Terms terms;
    for (int64_t t = 0; t < window_.elements(); ++t) {
      Extents tap = indices_of(window_, t), out{in[0], in[1] / channels_ * maps_};
      tap[0] = out[1], tap[1] = in[1] % channels_;
      bool reached = true;
      for (int dim = 2; dim < image_.rank; ++dim) {
        const int64_t start = in[dim] + p_.padding[dim - 2] - tap[dim] * p_.dilation[dim - 2];
        out[dim] = start / p_.stride[dim - 2];
        reached &= start >= 0 && start % p_.stride[dim - 2] == 0 && out[dim] < map_.size[dim];
      }
      const int64_t y = offset_at(map_, out), w = offset_at(p_.weight, tap);
      for (int64_t m = 0; reached && m < maps_; ++m)
        terms += read(map_, y + m * map_.stride[1]) * read(p_.weight, w + m * p_.weight.stride[0]);
    }
    return terms;
  }

  Terms of_weight(int64_t place) const {
    const Extents tap = indices_of(p_.weight, place);
    const View plane = map_.sliced(1, tap[0], 1);
    Terms terms;
    for (int64_t i = 0; i < plane.elements(); ++i) {
      const Extents out = indices_of(plane, i);
      Extents in{out[0], tap[0] / maps_ * channels_ + tap[1]};
      const double x = locate(out, tap, in) ? read(image_, offset_at(image_, in)) : 0;
      terms += x * read(plane, offset_at(plane, out));
    }
    return terms;
  }

 private:
  // Fills in the spatial indices that a tap reads, and says whether they are in the image.
  bool locate(const Extents& out, const Extents& tap, Extents& in) const {
    bool inside = true;
    for (int dim = 2; dim < image_.rank; ++dim) {
      const int a = dim - 2;
      in[dim] = out[dim] * p_.stride[a] + tap[dim] * p_.dilation[a] - p_.padding[a];
      inside &= in[dim] >= 0 && in[dim] < image_.size[dim];
    }
    return inside;
  }

  const ConvProblem& p_;
  const View &image_, &map_;
  const View window_;
  const int64_t channels_, maps_;  // per group
};

void write_all(const ConvProblem& p, const View& to, Op<ConvProblem>::Exact definition) {
  for (int64_t i = 0; i < to.elements(); ++i) write(to, offset_of(to, i), definition(p, 0, i).sum);
}

}  // namespace

Terms exact(const ConvProblem& p, int /*output*/, int64_t place) {
  Terms terms = p.transposed ? Definition(p).of_image(place) : Definition(p).of_map(place);
  return terms += read_or(p.bias, indices_of(p.output, place)[1], 0);
}

Terms exact_backward_input(const ConvProblem& p, int /*output*/, int64_t place) {
  return p.transposed ? Definition(p).of_map(place) : Definition(p).of_image(place);
}

// The second output is the bias's gradient.
Terms exact_backward_weight(const ConvProblem& p, int output, int64_t place) {
  if (output == 0) return Definition(p).of_weight(place);
  const View plane = p.output.sliced(1, place, 1);
  Terms terms;
  for (int64_t i = 0; i < plane.elements(); ++i) terms += read(plane, offset_of(plane, i));
  return terms;
}

void reference(const ConvProblem& p) { write_all(p, p.output, &exact); }
void reference_backward_input(const ConvProblem& p) {
  write_all(p, p.input, &exact_backward_input);
}
void reference_backward_weight(const ConvProblem& p) {
  write_all(p, p.weight, &exact_backward_weight);
}

}  // namespace cliffless::convolution
