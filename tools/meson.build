command = executable(
  'bbpflow',
  'arguments.cpp',
  'commands.cpp',
  'config_file.cpp',
  'inputs.cpp',
  'main.cpp',
  'number_lists.cpp',
  'option_groups.cpp',
  'run.cpp',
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
