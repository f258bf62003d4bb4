if not compiler.has_header('doctest/doctest.h', required: get_option('tests'))
  subdir_done()
endif

# Built without the library's -march, as a user's program is.
tests = executable(
  'bbpflow-tests',
  'main.cpp',
  'support/reference.cpp',
  'core/backend_test.cpp',
  'core/files_test.cpp',
  'core/random_test.cpp',
  'core/statistics_test.cpp',
  'dynamics/flow_test.cpp',
  'experiments/exits_test.cpp',
  'experiments/showcase_study.cpp',
  'model/filter_test.cpp',
  'model/frame_state_test.cpp',
  'report/report_test.cpp',
  'simulate/law_test.cpp',
  'simulate/step_test.cpp',
  'spectra/weight_test.cpp',
  'tools/command_test.cpp',
  include_directories: private_headers,
  cpp_args: '-DBBPFLOW_COMMAND="@0@"'.format(command.full_path()),
  dependencies: [bbpflow_dep, boost, json, dependency('threads')],
  override_options: ['optimization=1', 'b_ndebug=false'],
  build_by_default: false,
)

foreach name : ['core', 'model', 'dynamics', 'simulate', 'law', 'spectra', 'experiments', 'report', 'tools', 'memory', 'studies']
  test(name, tests, args: '--test-suite=' + name, suite: name, depends: command, timeout: 1200)
endforeach

test(
  'install',
  find_program('install_test.sh'),
  args: [meson.project_source_root(), meson.project_build_root()],
  suite: 'install',
  depends: command,
  timeout: 300,
)

add_test_setup('plain', exclude_suites: 'studies', is_default: true)
add_test_setup('all')
