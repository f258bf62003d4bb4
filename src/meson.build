sources = files(
  'core/cpu/backend.cpp',
  'core/cpu/divide_and_conquer.cpp',
  'core/cpu/eigensolver.cpp',
  'core/cpu/factorizations.cpp',
  'core/cpu/memory.cpp',
  'core/cpu/multiply.cpp',
  'core/cpu/normals.cpp',
  'core/cpu/threads.cpp',
  'core/cpu/tridiagonal_qr.cpp',
  'core/files.cpp',
  'core/number_table.cpp',
  'core/resources.cpp',
  'core/singular_system.cpp',
  'core/statistics.cpp',
  'core/version.cpp',
  'dynamics/flow.cpp',
  'dynamics/gradient_flow.cpp',
  'dynamics/switching_solver.cpp',
  'experiments/exits.cpp',
  'experiments/path_scan.cpp',
  'model/filter.cpp',
  'model/frame_state.cpp',
  'model/policy.cpp',
  'model/row_space.cpp',
  'model/start.cpp',
  'model/state_file.cpp',
  'model/teacher.cpp',
  'report/exit_figure.cpp',
  'report/result_folder.cpp',
  'report/table.cpp',
  'report/tables.cpp',
  'simulate/layout.cpp',
  'simulate/replica.cpp',
  'simulate/simulation.cpp',
  'spectra/exit_times.cpp',
  'spectra/labels.cpp',
  'spectra/weight.cpp',
  'spectra/weight_limit.cpp',
)

sources += configure_file(
  input: 'report/exit_figure_script.hpp.in',
  output: 'exit_figure_script.hpp',
  configuration: {'SCRIPT': import('fs').read('report/exit_figure.gp')},
)

exports = meson.current_source_dir() / 'exports.map'
library = shared_library(
  'bbpflow',
  sources,
  include_directories: [public_headers, private_headers],
  cpp_args: cpu_flags + exported_flags + [
    '-fvisibility-inlines-hidden',
    '-DBBPFLOW_VERSION="@0@"'.format(meson.project_version()),
  ],
  link_args: ['-Wl,--version-script=' + exports, '-Wl,-Bsymbolic-functions'],
  link_depends: exports,
  dependencies: [
    eigen,
    boost,
    fmt,
    json,
    dependency('xtensor', include_type: 'system'),
    dependency('openmp'),
    dependency('threads'),
  ],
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
