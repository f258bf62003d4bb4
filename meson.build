project(
  'bbpflow',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['cpp_std=c++20', 'buildtype=release', 'b_ndebug=if-release', 'warning_level=2'],
)

compiler = meson.get_compiler('cpp')

eigen = dependency('eigen3', version: '>= 3.4', include_type: 'system')
boost = dependency('boost', include_type: 'system')
fmt = dependency('fmt', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')

# Programs that use the library need these too; see core/matrix.hpp.
exported_flags = ['-DEIGEN_MAX_ALIGN_BYTES=64']

# Designated initialisers leave out what has a default.
add_project_arguments('-Wno-missing-field-initializers', language: 'cpp')
# Eigen's own threads would make sums depend on the thread count, and its fast square root is inexact.
add_project_arguments('-DEIGEN_DONT_PARALLELIZE', '-DEIGEN_FAST_MATH=0', language: 'cpp')

cpu_flags = ['-fno-math-errno', '-ffp-contract=fast']
if get_option('cpu') != 'portable'
  cpu_flags += '-march=' + get_option('cpu')
  cpu_flags += compiler.get_supported_arguments('-mprefer-vector-width=512')
endif
if compiler.get_id() == 'gcc' and compiler.version().version_compare('< 13')
  # False alarms inside this compiler's own AVX-512 and string headers, more so once precompiled.
  add_project_arguments('-Wno-maybe-uninitialized', '-Wno-uninitialized', '-Wno-restrict',
                        '-Wno-stringop-overflow', '-Wno-array-bounds', language: 'cpp')
endif

public_headers = include_directories('include')
private_headers = include_directories('src')

subdir('src')
if get_option('python') != 'wheel'
  subdir('tools')
  subdir('tests')
endif
if get_option('python') != ''
  subdir('python')
endif

install_subdir('include/bbpflow', install_dir: get_option('includedir'))
pkgconfig = import('pkgconfig')
pkgconfig.generate(
  library,
  description: 'Flows, simulations and spectra of Muon on power-law phase retrieval',
  requires: 'eigen3',
  extra_cflags: exported_flags,
)
if has_torch
  pkgconfig.generate(
    name: 'bbpflow-torch',
    description: 'Muon, ProMO and SAM for LibTorch, and the Hessian of a network',
    requires: 'bbpflow',
    libraries: ['-L${libdir}', '-lbbpflow-torch'] + torch_links,
    extra_cflags: torch_flags,
  )
endif
