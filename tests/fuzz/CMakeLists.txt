# Each target runs under one of two drivers: libFuzzer for `./dev fuzz`, and otherwise a seeded
# mutator, as a quick test.
option(SBX_FUZZ "Drive the fuzz targets with libFuzzer, which needs clang" OFF)

if(SBX_FUZZ)
  target_compile_options(sanitizers INTERFACE -fsanitize=fuzzer-no-link)
  # gcc says this by itself, and the fibers need to know.
  target_compile_definitions(sanitizers INTERFACE __SANITIZE_ADDRESS__)
  add_library(fuzz-driver OBJECT libfuzzer.c)
  target_link_options(fuzz-driver INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz-driver OBJECT seeded.c)
endif()
target_link_libraries(fuzz-driver PUBLIC sanitizers)
add_custom_target(fuzzers)

# add_fuzzer(NAME ROUNDS SOURCE LIBRARIES...), where ROUNDS is for the quick test.
function(add_fuzzer name rounds source)
  add_executable(fuzz-${name} ${source})
  target_link_libraries(fuzz-${name} PRIVATE fuzz-driver ${ARGN})
  add_dependencies(fuzzers fuzz-${name})
  add_test(NAME fuzz/${name} COMMAND fuzz-${name} ${rounds} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(fuzz/${name} PROPERTIES TIMEOUT 120)
endfunction()

add_fuzzer(docker_stream 20000 docker_stream.c sbx-core)
add_fuzzer(pod_stream 20000 pod_stream.c sbx-core)
add_fuzzer(host_link 1000 host_link.c sbx-core PkgConfig::CMOCKA)

add_fuzzer(guest 2000 guest.c checked-guest-parts)
target_link_options(fuzz-guest PRIVATE LINKER:--wrap=fork,--wrap=give_up)

add_library(fuzz-lua OBJECT lua_target.c)
target_include_directories(fuzz-lua SYSTEM PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(fuzz-lua PRIVATE sanitizers)
foreach(name data events gateway json)
  add_fuzzer(${name} 1000 $<TARGET_OBJECTS:fuzz-lua> PkgConfig::LUA)
  link_binding(fuzz-${name} ${PROJECT_SOURCE_DIR})
endforeach()
