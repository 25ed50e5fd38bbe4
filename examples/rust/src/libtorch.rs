//! A float tensor on the CPU, through libtorch's C functions.
use std::ffi::c_void;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

// From torch/csrc/inductor/aoti_torch. Those that can fail return 0 if they did not.
extern "C" {
    fn aoti_torch_dtype_float32() -> i32;
    fn aoti_torch_device_type_cpu() -> i32;
    fn aoti_torch_empty_strided(
        rank: i64,
        sizes: *const i64,
        strides: *const i64,
        dtype: i32,
        device_type: i32,
        device_index: i32,
        result: *mut Handle,
    ) -> i32;
    fn aoti_torch_get_numel(tensor: Handle, count: *mut i64) -> i32;
    fn aoti_torch_get_data_ptr(tensor: Handle, data: *mut *mut c_void) -> i32;
    fn aoti_torch_delete_tensor_object(tensor: Handle) -> i32;
    fn aoti_torch_cpu_convolution(
        input: Handle,
        weight: Handle,
        bias: *const Handle,
        stride: *const i64,
        strides: i64,
        padding: *const i64,
        paddings: i64,
        dilation: *const i64,
        dilations: i64,
        transposed: i32,
        output_padding: *const i64,
        output_paddings: i64,
        groups: i64,
        result: *mut Handle,
    ) -> i32;
}

fn check(status: i32) {
    assert_eq!(status, 0, "libtorch reported an error");
}

/// It is always dense.
pub struct Tensor(Handle);

impl Tensor {
    pub fn from_fn(sizes: [i64; 3], value: impl Fn(usize) -> f32) -> Tensor {
        let strides = [sizes[1] * sizes[2], sizes[2], 1];
        let mut handle = null_mut();
        // SAFETY: both arrays have three entries.
        check(unsafe {
            aoti_torch_empty_strided(
                3,
                sizes.as_ptr(),
                strides.as_ptr(),
                aoti_torch_dtype_float32(),
                aoti_torch_device_type_cpu(),
                0,
                &mut handle,
            )
        });
        let tensor = Tensor(handle);
        let (data, count) = tensor.memory();
        for index in 0..count {
            // SAFETY: it lies inside the tensor, which nothing else uses yet.
            unsafe { data.add(index).write(value(index)) };
        }
        tensor
    }

    pub fn conv1d(&self, weight: &Tensor) -> Tensor {
        let mut handle = null_mut();
        // SAFETY: each list has the one entry that its length says.
        check(unsafe {
            aoti_torch_cpu_convolution(
                self.0,
                weight.0,
                null(),
                &1,
                1,
                &0,
                1,
                &1,
                1,
                0,
                &0,
                1,
                1,
                &mut handle,
            )
        });
        Tensor(handle)
    }

    pub fn values(&self) -> &[f32] {
        let (data, count) = self.memory();
        // SAFETY: the memory lasts as long as the tensor, and is not written again.
        unsafe { std::slice::from_raw_parts(data, count) }
    }

    fn memory(&self) -> (*mut f32, usize) {
        let (mut data, mut count) = (null_mut(), 0);
        // SAFETY: the handle is valid until the tensor is dropped.
        unsafe {
            check(aoti_torch_get_data_ptr(self.0, &mut data));
            check(aoti_torch_get_numel(self.0, &mut count));
        }
        (data.cast(), count as usize)
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        // SAFETY: this is the handle's one owner.
        unsafe { aoti_torch_delete_tensor_object(self.0) };
    }
}
