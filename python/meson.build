for_wheel = get_option('python') == 'wheel'
python_module = import('python')
if for_wheel
  python = python_module.find_installation(pure: false)
else
  python = python_module.find_installation(get_option('python'), pure: false)
endif
pybind11 = run_command(python, '-c', 'import pybind11; print(pybind11.get_include())', check: true)

subdir('bbpflow')
