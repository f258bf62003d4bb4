# A wheel's module holds the library. Any other uses the build's own, and so also its GPU back end.
bindings = python.extension_module(
  '_core',
  '../curves.cpp',
  '../model.cpp',
  '../module.cpp',
  '../spectra.cpp',
  objects: for_wheel ? library.extract_all_objects(recursive: false) : [],
  cpp_args: ['-isystem', pybind11.stdout().strip()],
  dependencies: [python.dependency().as_system()] + (for_wheel ?
    library_dependencies + bbpflow_dep.partial_dependency(compile_args: true, includes: true) : [bbpflow_dep]),
  override_options: ['optimization=1', 'unity=on'], # one file, since pybind11's headers are slow,
  install: for_wheel,
  install_tag: 'python-runtime',
  subdir: 'bbpflow',
)

# With these beside the module, the build's folder `python` can go on PYTHONPATH.
package = ['__init__.py', '_core.pyi', 'py.typed']
copies = []
foreach name : package
  copies += fs.copyfile(name)
endforeach
alias_target('python-package', bindings, copies)
if for_wheel
  python.install_sources(package, subdir: 'bbpflow')
endif
