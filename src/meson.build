fs = import('fs')

sources = files(
  'control/cost.cpp',
  'control/denoiser.cpp',
  'control/mean_field_dynamics.cpp',
  'control/rules.cpp',
  'control/searches.cpp',
  'control/simulated_cost.cpp',
  'control/sweeps.cpp',
  'control/volterra_dynamics.cpp',
  'core/bracket.cpp',
  'core/compression.cpp',
  'core/cpu/backend.cpp',
  'core/cpu/divide_and_conquer.cpp',
  'core/cpu/eigensolver.cpp',
  'core/cpu/factorizations.cpp',
  'core/cpu/memory.cpp',
  'core/cpu/multiply.cpp',
  'core/cpu/normals.cpp',
  'core/cpu/threads.cpp',
  'core/cpu/tridiagonal_qr.cpp',
  'core/device/batch.cpp',
  'core/device/round.cpp',
  'core/durable_files.cpp',
  'core/files.cpp',
  'core/indicator.cpp',
  'core/line_fit.cpp',
  'core/minimize.cpp',
  'core/module.cpp',
  'core/number_table.cpp',
  'core/ranks.cpp',
  'core/resources.cpp',
  'core/singular_system.cpp',
  'core/statistics.cpp',
  'core/version.cpp',
  'dynamics/flow.cpp',
  'dynamics/gradient_flow.cpp',
  'dynamics/mean_field.cpp',
  'dynamics/mean_field_frame.cpp',
  'dynamics/mean_field_separated.cpp',
  'dynamics/switching_solver.cpp',
  'experiments/campaign/manifest.cpp',
  'experiments/campaign/merge.cpp',
  'experiments/campaign/records.cpp',
  'experiments/campaign/run.cpp',
  'experiments/campaign/settings.cpp',
  'experiments/campaign/store.cpp',
  'experiments/check/check.cpp',
  'experiments/check/curves.cpp',
  'experiments/check/spectra.cpp',
  'experiments/exit_problem.cpp',
  'experiments/exits.cpp',
  'experiments/path_scan.cpp',
  'experiments/spectra.cpp',
  'experiments/watch.cpp',
  'longtail/architecture.cpp',
  'longtail/comparison.cpp',
  'longtail/curvature.cpp',
  'longtail/images.cpp',
  'longtail/imbalance.cpp',
  'longtail/long_tailed_set.cpp',
  'longtail/results.cpp',
  'longtail/run_store.cpp',
  'longtail/training_run.cpp',
  'model/filter.cpp',
  'model/frame_state.cpp',
  'model/noise_equivalent.cpp',
  'model/policy.cpp',
  'model/polynomial_filter.cpp',
  'model/promo.cpp',
  'model/row_space.cpp',
  'model/separated_state.cpp',
  'model/start.cpp',
  'model/state_file.cpp',
  'model/teacher.cpp',
  'report/campaign_tables.cpp',
  'report/check_report.cpp',
  'report/curve_json.cpp',
  'report/curve_tables.cpp',
  'report/exit_figure.cpp',
  'report/exit_tables.cpp',
  'report/gnuplot.cpp',
  'report/longtail_report.cpp',
  'report/result_folder.cpp',
  'report/spectrum_figure.cpp',
  'report/spectrum_tables.cpp',
  'report/table.cpp',
  'simulate/crew.cpp',
  'simulate/gpu.cpp',
  'simulate/layout.cpp',
  'simulate/probe.cpp',
  'simulate/replica.cpp',
  'simulate/sampled_hessian.cpp',
  'simulate/simulation.cpp',
  'simulate/trainer.cpp',
  'spectra/dyson/equation.cpp',
  'spectra/dyson/gap.cpp',
  'spectra/dyson/support.cpp',
  'spectra/exit_times.cpp',
  'spectra/gradient/bulk.cpp',
  'spectra/gradient/residual_law.cpp',
  'spectra/gradient/signal.cpp',
  'spectra/gradient/spectrum.cpp',
  'spectra/hessian/asymptote.cpp',
  'spectra/hessian/bulk.cpp',
  'spectra/hessian/frame.cpp',
  'spectra/hessian/law.cpp',
  'spectra/hessian/node_matrices.cpp',
  'spectra/hessian/signal.cpp',
  'spectra/hessian/spectrum.cpp',
  'spectra/labels.cpp',
  'spectra/operator.cpp',
  'spectra/outliers.cpp',
  'spectra/prediction.cpp',
  'spectra/spectrum.cpp',
  'spectra/weight.cpp',
  'spectra/weight_limit.cpp',
  'volterra/best_constant.cpp',
  'volterra/front.cpp',
  'volterra/mode_solver.cpp',
  'volterra/mode_system.cpp',
  'volterra/problem.cpp',
  'volterra/product_integration.cpp',
  'volterra/solve.cpp',
  'volterra/step_clock.cpp',
)

scripts = {}
foreach name : ['style', 'exit_figure', 'spectrum_figure', 'check_figure', 'longtail_figure', 'recipe_style']
  scripts += {name: fs.read('report' / name + '.gp')}
endforeach
sources += configure_file(
  input: 'report/figure_scripts.hpp.in',
  output: 'figure_scripts.hpp',
  configuration: scripts,
)

compiler.has_header('Spectra/SymEigsSolver.h', required: true)

library_dependencies = [
  eigen,
  boost,
  fmt,
  json,
  dependency('xtensor', include_type: 'system'),
  dependency('boost', modules: 'context', include_type: 'system'),
  dependency('zlib'),
  dependency('dl'),
  dependency('openmp'),
  dependency('threads'),
]

exports = meson.current_source_dir() / 'exports.map'
library = shared_library(
  'bbpflow',
  sources,
  include_directories: [public_headers, private_headers],
  cpp_args: cpu_flags + exported_flags + [
    '-fvisibility-inlines-hidden',
    '-DBBPFLOW_VERSION="@0@"'.format(meson.project_version()),
  ],
  cpp_pch: 'pch/library.hpp',
  link_args: ['-Wl,--version-script=' + exports, '-Wl,-Bsymbolic-functions'],
  link_depends: exports,
  dependencies: library_dependencies,
  version: meson.project_version(),
  install: true,
)

bbpflow_dep = declare_dependency(
  link_with: library,
  include_directories: public_headers,
  compile_args: exported_flags,
  dependencies: eigen,
)
meson.override_dependency('bbpflow', bbpflow_dep)

# Optional parts, which the library loads from its own folder when they are first needed.
modules = []

mpi = dependency('mpi', language: 'cpp', required: get_option('mpi'), include_type: 'system')
if mpi.found()
  modules += shared_module(
    'bbpflow-mpi',
    'core/mpi/world.cpp',
    include_directories: private_headers,
    cpp_args: ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX'],
    dependencies: mpi,
    install: true,
  )
endif

nvcc = find_program('nvcc', required: get_option('cuda'))
has_cuda = nvcc.found()
if has_cuda
  toolkit = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
  has_cuda = compiler.has_header_symbol('cusolverDn.h', 'cusolverDnXsyevBatched',
                                        args: '-I' + toolkit / 'include', required: get_option('cuda'))
endif
if has_cuda
  # Meson's own CUDA support misses changes to headers, so nvcc is called directly.
  nvcc_flags = ['-std=c++20', '-O3', '--expt-relaxed-constexpr', '-lineinfo', '-Xcompiler=-fPIC']
  nvcc_flags += get_option('werror') ? ['-Werror=all-warnings'] : []
  foreach architecture : get_option('gpu_architectures')
    nvcc_flags += '-gencode=arch=compute_@0@,code=[sm_@0@,compute_@0@]'.format(architecture)
  endforeach
  kernels = custom_target(
    input: 'core/cuda/launch.cu',
    output: 'launch.o',
    depfile: 'launch.d',
    command: [nvcc, nvcc_flags, '-I', meson.current_source_dir(), '-MD', '-MF', '@DEPFILE@',
              '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
  cuda_libraries = [dependency('dl'), dependency('threads'), compiler.find_library('rt')]
  foreach name : ['cudart_static', 'cublas', 'cusolver']
    cuda_libraries += compiler.find_library(name, dirs: toolkit / 'lib64')
  endforeach
  modules += shared_module(
    'bbpflow-cuda',
    'core/cuda/executor.cpp',
    kernels,
    include_directories: [public_headers, private_headers],
    cpp_args: ['-isystem', toolkit / 'include'],
    link_args: get_option('b_sanitize') == 'none' ? ['-Wl,--no-undefined'] : [],
    dependencies: cuda_libraries,
    install: true,
    install_rpath: toolkit / 'lib64',
  )
endif

# Debian's LibTorch, or the folder of PyTorch's own.
torch_prefix = get_option('torch_prefix')
torch_headers = (torch_prefix == '' ? '/usr' : torch_prefix) / 'include'
torch_folders = torch_prefix == '' ? [] : [torch_prefix / 'lib']
torch_flags = ['-isystem', torch_headers / 'torch/csrc/api/include']
torch_links = ['-ltorch_cpu', '-lc10']
if torch_prefix != ''
  torch_flags += ['-isystem', torch_headers]
  # Nothing calls libtorch by name, yet it brings in CUDA.
  torch_links = ['-L' + torch_folders[0], '-Wl,-rpath,' + torch_folders[0],
                 '-Wl,--push-state,--no-as-needed,-ltorch,--pop-state'] + torch_links
endif

has_torch = compiler.has_header('torch/optim/optimizer.h', args: torch_flags, required: get_option('torch'))
if has_torch
  torch = declare_dependency(compile_args: torch_flags, link_args: torch_links)

  torch_module = shared_library(
    'bbpflow-torch',
    'longtail/torch/dense_product.cpp',
    'longtail/torch/learner.cpp',
    'longtail/torch/loss_hessian.cpp',
    'longtail/torch/network.cpp',
    'longtail/torch/optimizers.cpp',
    'longtail/torch/orthogonalizer.cpp',
    'longtail/torch/sam.cpp',
    include_directories: private_headers,
    cpp_pch: 'pch/torch.hpp',
    dependencies: [bbpflow_dep, torch, dependency('threads')],
    # Its work is done in the core's kernels and LibTorch's.
    override_options: ['optimization=1'],
    install: true,
    install_rpath: '$ORIGIN',
  )
  modules += torch_module

  bbpflow_torch_dep = declare_dependency(link_with: torch_module, dependencies: [bbpflow_dep, torch])
  meson.override_dependency('bbpflow-torch', bbpflow_torch_dep)
endif

alias_target('modules', library, modules)
