# A project of its own. It takes an installed bbpflow, or else one in its folder subprojects.
project('bbpflow-examples', 'cpp', default_options: ['cpp_std=c++20', 'buildtype=release'])

bbpflow = dependency('bbpflow', fallback: 'bbpflow', default_options: ['tests=disabled'])
foreach name : ['best_exponent', 'exit_figure', 'hessian_along_training']
  executable(name, name + '.cpp', dependencies: bbpflow)
endforeach
