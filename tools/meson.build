command = executable(
  'bbpflow',
  'arguments.cpp',
  'campaign_commands.cpp',
  'commands.cpp',
  'config_file.cpp',
  'control_command.cpp',
  'curve_commands.cpp',
  'grid.cpp',
  'inputs.cpp',
  'main.cpp',
  'number_lists.cpp',
  'option_groups.cpp',
  'run.cpp',
  'run_record.cpp',
  'summaries.cpp',
  dependencies: [
    bbpflow_dep,
    boost,
    fmt,
    json,
    dependency('CLI11', include_type: 'system'),
    dependency('tomlplusplus', include_type: 'system'),
  ],
  # It only parses and prints, so it is built for a short compile.
  override_options: ['optimization=1'],
  install: true,
  install_rpath: '$ORIGIN/../' + get_option('libdir'),
)

executable('benchmark-eigenpairs', 'benchmark/eigenpairs.cpp', dependencies: bbpflow_dep, build_by_default: false)
