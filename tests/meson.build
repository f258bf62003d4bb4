if not compiler.has_header('doctest/doctest.h', required: get_option('tests'))
  subdir_done()
endif

fake_gpu = static_library(
  'fake-gpu',
  'support/fake_gpu.cpp',
  include_directories: private_headers,
  dependencies: bbpflow_dep.partial_dependency(compile_args: true, includes: true),
  override_options: ['optimization=1', 'b_ndebug=false'],
  build_by_default: false,
)
fake_module = shared_module(
  'fake-module',
  'support/fake_module.cpp',
  include_directories: private_headers,
  link_with: fake_gpu,
  build_by_default: false,
)

reference = static_library(
  'reference',
  'support/reference.cpp',
  dependencies: bbpflow_dep.partial_dependency(compile_args: true, includes: true),
  override_options: ['optimization=1', 'b_ndebug=false'],
  build_by_default: false,
)

# Built without the library's -march, as a user's program is.
tests = executable(
  'bbpflow-tests',
  'main.cpp',
  'contract/device.cpp',
  'contract/operations_test.cpp',
  'contract/probe_test.cpp',
  'contract/training_test.cpp',
  'control/control_test.cpp',
  'core/files_test.cpp',
  'core/random_test.cpp',
  'core/singular_system_test.cpp',
  'core/statistics_test.cpp',
  'dynamics/flow_test.cpp',
  'dynamics/mean_field_test.cpp',
  'experiments/campaign_test.cpp',
  'experiments/exits_test.cpp',
  'experiments/showcase_study.cpp',
  'experiments/spectra_study.cpp',
  'experiments/spectra_test.cpp',
  'longtail/comparison_test.cpp',
  'longtail/data_test.cpp',
  'model/filter_test.cpp',
  'model/frame_state_test.cpp',
  'report/report_test.cpp',
  'simulate/gpu_faults_test.cpp',
  'simulate/law_test.cpp',
  'simulate/step_test.cpp',
  'spectra/gradient_test.cpp',
  'spectra/hessian_test.cpp',
  'spectra/operator_test.cpp',
  'spectra/outliers_test.cpp',
  'spectra/random_states_test.cpp',
  'spectra/weight_test.cpp',
  'tools/campaign_test.cpp',
  'tools/command_test.cpp',
  'tools/curves_test.cpp',
  'volterra/coefficients_test.cpp',
  'volterra/solve_test.cpp',
  include_directories: private_headers,
  cpp_args: [
    '-DBBPFLOW_COMMAND="@0@"'.format(command.full_path()),
    '-DBBPFLOW_LIBRARY_FOLDER="@0@"'.format(fs.parent(library.full_path())),
    '-DBBPFLOW_SOURCE="@0@"'.format(meson.project_source_root()),
    '-DBBPFLOW_FAKE_MODULE="@0@"'.format(fake_module.full_path()),
  ],
  cpp_pch: 'pch/tests.hpp',
  link_with: [fake_gpu, reference],
  dependencies: [bbpflow_dep, boost, fmt, json, dependency('threads'), dependency('zlib')],
  override_options: ['optimization=1', 'b_ndebug=false'],
  build_by_default: false,
)

programs = [command, modules, fake_module]
suites = ['core', 'model', 'dynamics', 'volterra', 'control', 'simulate', 'law', 'spectra', 'experiments', 'report', 'tools',
          'campaign', 'contract', 'longtail', 'states', 'memory', 'studies']
foreach name : suites + (mpi.found() ? ['mpi'] : []) + (has_torch ? ['networks'] : [])
  test(name, tests, args: '--test-suite=' + name, suite: name, depends: programs, timeout: 1200)
endforeach
foreach device : ['fake', 'cuda']
  test('contract-' + device, tests, args: '--test-suite=contract', suite: 'contract',
       env: {'BBPFLOW_TEST_DEVICE': device}, depends: programs, timeout: 1200)
endforeach

if has_torch
  torch_tests = executable(
    'torch-tests',
    'longtail/torch_test.cpp',
    include_directories: private_headers,
    link_with: reference,
    dependencies: bbpflow_torch_dep,
    override_options: ['optimization=0'],
    build_by_default: false,
  )
  test('torch', torch_tests, suite: 'networks', timeout: 600)
endif

# The install test builds these as a user does. Here they get the flags that the linter needs.
foreach name : ['best_exponent', 'exit_figure', 'hessian_along_training']
  executable(name, '../examples' / name + '.cpp', dependencies: bbpflow_dep, build_by_default: false)
endforeach

test(
  'install',
  find_program('install_test.sh'),
  args: [meson.project_source_root(), meson.project_build_root()],
  suite: 'install',
  depends: programs + [tests],
  priority: 1, # the longest goes first
  timeout: 600,
)

add_test_setup('plain', exclude_suites: 'studies', is_default: true)
add_test_setup('all')
