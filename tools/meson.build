# The command carries its figure recipes, so it needs no search for them.
recipes = ''
foreach name : ['01-front', '02-tail', '03-bulk', '04-clocks', '05-weights', '06-hessian',
                '07-boltzmann', '08-exponents', '09-online', '10-reuse', '11-modes', '12-dimension']
  recipes += '{"' + name + '", R"recipe(' + fs.read('../figures/recipes' / name + '.toml') + ')recipe"},'
endforeach

command = executable(
  'bbpflow',
  configure_file(input: 'recipes.hpp.in', output: 'recipes.hpp', configuration: {'recipes': recipes}),
  'arguments.cpp',
  'campaign_commands.cpp',
  'commands.cpp',
  'config_file.cpp',
  'control_command.cpp',
  'curve_commands.cpp',
  'figure_command.cpp',
  'grid.cpp',
  'inputs.cpp',
  'longtail_command.cpp',
  'main.cpp',
  'number_lists.cpp',
  'option_groups.cpp',
  'run.cpp',
  'run_record.cpp',
  'start_inputs.cpp',
  'summaries.cpp',
  dependencies: [
    bbpflow_dep,
    boost,
    fmt,
    json,
    dependency('CLI11', include_type: 'system'),
    dependency('tomlplusplus', include_type: 'system'),
  ],
  cpp_pch: 'pch/command.hpp',
  # It only parses and prints, so it is built for a short compile.
  override_options: ['optimization=1'],
  install: true,
  install_rpath: '$ORIGIN/../' + get_option('libdir'),
)

executable('benchmark-eigenpairs', 'benchmark/eigenpairs.cpp', dependencies: bbpflow_dep, build_by_default: false)
executable('benchmark-rates', 'benchmark/rates.cpp', include_directories: private_headers,
           dependencies: bbpflow_dep, build_by_default: false)
if has_torch
  executable('benchmark-optimizer', 'benchmark/optimizer.cpp', dependencies: bbpflow_torch_dep, build_by_default: false)
endif
