// Every call to the CUDA runtime, cuBLAS and cuSOLVER. It is a module of its own, loaded on demand.
#include "core/device/executor.hpp"
#include "bbpflow/core/error.hpp"
#include "core/cuda/launch.hpp"

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <source_location>

namespace bbpflow::detail {
namespace {

std::string describe(cudaError_t status) {
  return cudaGetErrorString(status);
}
std::string describe(cublasStatus_t status) {
  return std::string("cuBLAS: ") + cublasGetStatusString(status);
}
std::string describe(cusolverStatus_t status) {
  return "cuSOLVER status " + std::to_string(status);
}

template <class Status>
void check(Status status, std::source_location where = std::source_location::current()) {
  if (status != Status{}) { // success is zero in all three libraries
    throw ComputationFailed("the GPU failed at cuda/executor.cpp:" + std::to_string(where.line()) +
                            " (" + describe(status) + ")");
  }
}

/// Releasing has no one to report to. A fault that makes it fail also fails the next checked call.
template <class Handle, class Status>
auto created(Status (*create)(Handle*), Status (*release)(Handle)) {
  Handle handle{};
  check(create(&handle));
  return std::shared_ptr<std::remove_pointer_t<Handle>>(handle, release);
}

cudaError_t create_stream(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking);
}

template <class Scalar>
class CudaExecutor final : public Executor<Scalar> {
public:
  CudaExecutor() {
    check(cublasSetStream(blas_.get(), stream()));
    check(cusolverDnSetStream(solver_.get(), stream()));
  }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, bytes, stream()));
    return {memory, [stream = stream_](void* data) { cudaFreeAsync(data, stream.get()); }};
  }

  // From pageable memory the call returns once the data are staged.
  void copy_in(const void* host, void* to, std::size_t bytes) override {
    check(cudaMemcpyAsync(to, host, bytes, cudaMemcpyHostToDevice, stream()));
  }

  void copy_out(const void* from, void* host, std::size_t bytes) override {
    check(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDeviceToHost, stream()));
    check(cudaStreamSynchronize(stream()));
  }

  void run(const task::Launch<Scalar>& launch) override { check(launch_tasks(launch, stream())); }

  void multiply(const Gemm<Scalar>& form, Scalar* const* a, Scalar* const* b, Scalar* const* c,
                int count) override {
    check(either(cublasSgemmBatched, cublasDgemmBatched)(
        blas_.get(), CUBLAS_OP_N, form.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N, form.m, form.n,
        form.k, &form.alpha, a, form.lda, b, form.ldb, &form.beta, c, form.ldc, count));
  }

  void multiply_one(const Gemm<Scalar>& form, Scalar* a, Scalar* b, Scalar* c) override {
    check(either(cublasSgemm, cublasDgemm)(
        blas_.get(), CUBLAS_OP_N, form.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N, form.m, form.n,
        form.k, &form.alpha, a, form.lda, b, form.ldb, &form.beta, c, form.ldc));
  }

  void eigensolve(const Stack<Scalar>& x) override {
    const auto call = [&](auto function, auto... rest) {
      check(function(solver_.get(), parameters_.get(), CUSOLVER_EIG_MODE_VECTOR,
                     CUBLAS_FILL_MODE_LOWER, x.rows, type, x.data, x.rows, type, x.values, type,
                     rest..., x.count));
    };
    Workspace work;
    call(cusolverDnXsyevBatched_bufferSize, &work.device_bytes, &work.host_bytes);
    provide(work);
    call(cusolverDnXsyevBatched, work.device.get(), work.device_bytes, work.host.data(),
         work.host_bytes, x.infos);
    check(cudaStreamSynchronize(stream())); // before the host's work space goes
  }

  void cholesky(const Stack<Scalar>& x) override {
    check(either(cusolverDnSpotrfBatched, cusolverDnDpotrfBatched)(
        solver_.get(), CUBLAS_FILL_MODE_LOWER, x.rows, x.matrices, x.rows, x.infos, x.count));
  }

  // cuSOLVER has no batched QR, and that of cuBLAS suits only many small matrices.
  void qr(const Stack<Scalar>& x) override {
    if (x.count > 1 && x.rows <= 16 * x.count && x.cols <= 256) {
      int info = 0;
      check(either(cublasSgeqrfBatched, cublasDgeqrfBatched)(
          blas_.get(), x.rows, x.cols, x.matrices, x.rows, x.value_rows, &info, x.count));
      copy_in(&info, x.infos, sizeof info);
      return;
    }
    const auto call = [&](auto function, std::ptrdiff_t i, auto... rest) {
      check(function(solver_.get(), parameters_.get(), x.rows, x.cols, type,
                     x.data + (i * x.rows * x.cols), x.rows, type, x.values + (i * x.cols), type,
                     rest...));
    };
    Workspace work;
    call(cusolverDnXgeqrf_bufferSize, 0, &work.device_bytes, &work.host_bytes);
    provide(work);
    for (int i = 0; i < x.count; ++i) {
      call(cusolverDnXgeqrf, i, work.device.get(), work.device_bytes, work.host.data(),
           work.host_bytes, x.infos + i);
    }
    check(cudaStreamSynchronize(stream()));
  }

private:
  static constexpr cudaDataType type = std::is_same_v<Scalar, float> ? CUDA_R_32F : CUDA_R_64F;

  static constexpr auto either(auto in_float, auto in_double) {
    return std::get<type == CUDA_R_32F ? 0 : 1>(std::pair{in_float, in_double});
  }

  struct Workspace {
    std::size_t device_bytes = 0;
    std::size_t host_bytes = 0;
    std::shared_ptr<void> device;
    std::vector<std::byte> host;
  };

  void provide(Workspace& work) {
    work.device = allocate(std::max<std::size_t>(work.device_bytes, 1));
    work.host.resize(work.host_bytes);
  }

  [[nodiscard]] cudaStream_t stream() const { return stream_.get(); }

  std::shared_ptr<CUstream_st> stream_ = created(create_stream, cudaStreamDestroy);
  std::shared_ptr<cublasContext> blas_ = created(cublasCreate, cublasDestroy);
  std::shared_ptr<cusolverDnContext> solver_ = created(cusolverDnCreate, cusolverDnDestroy);
  std::shared_ptr<cusolverDnParams> parameters_ =
      created(cusolverDnCreateParams, cusolverDnDestroyParams);
};

class CudaAccelerator final : public Accelerator {
public:
  explicit CudaAccelerator(int number) {
    int count = 0;
    if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess || count < 1) {
      throw InvalidInput("device", "no CUDA GPU was found (" + describe(status) + ")");
    }
    number_ = number % count;
    // Unless told to keep it, the pool hands its memory back to the driver at every wait.
    std::uint64_t kept_bytes = UINT64_MAX;
    check(cudaDeviceGetDefaultMemPool(&pool_, number_));
    check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept_bytes));
  }

  [[nodiscard]] double free_bytes() const override {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaSetDevice(number_));
    check(cudaDeviceSynchronize());
    check(cudaMemPoolTrimTo(pool_, 0));
    check(cudaMemGetInfo(&free, &total));
    return static_cast<double>(free);
  }

  [[nodiscard]] std::unique_ptr<Executor<float>> open(float /*precision*/) const override {
    check(cudaSetDevice(number_));
    return std::make_unique<CudaExecutor<float>>();
  }
  [[nodiscard]] std::unique_ptr<Executor<double>> open(double /*precision*/) const override {
    check(cudaSetDevice(number_));
    return std::make_unique<CudaExecutor<double>>();
  }

private:
  int number_ = 0;
  cudaMemPool_t pool_ = nullptr;
};

} // namespace
} // namespace bbpflow::detail

void bbpflow_open_accelerator(int number,
                              std::unique_ptr<bbpflow::detail::Accelerator>& accelerator) {
  accelerator = std::make_unique<bbpflow::detail::CudaAccelerator>(number);
}
