# Builds pylibCZIrw on Linux against the system's zstd and Eigen, and without curl, which it needs
# only for URLs. Its own build would clone them. Name this file in CMAKE_TOOLCHAIN_FILE: nothing
# else can overrule the options that its setup.py gives to CMake.
set(LIBCZI_BUILD_CURL_BASED_STREAM OFF CACHE BOOL "" FORCE)
set(LIBCZI_BUILD_PREFER_EXTERNALPACKAGE_EIGEN3 ON CACHE BOOL "" FORCE)
set(LIBCZI_BUILD_PREFER_EXTERNALPACKAGE_ZSTD ON CACHE BOOL "" FORCE)

# Debian's static zstd can go into a shared library only with its symbols hidden.
set(CMAKE_MODULE_LINKER_FLAGS_INIT "-Wl,--exclude-libs,ALL")

# Quick to build and slow to run: for tests.
if(DEFINED ENV{CZI_UNOPTIMISED})
  set(CMAKE_C_FLAGS_RELEASE "-O0 -DNDEBUG" CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -DNDEBUG" CACHE STRING "" FORCE)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
endif()
