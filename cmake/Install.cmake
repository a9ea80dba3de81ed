# What `cmake --install` puts where. Each part finds the others from its own place, so the prefix
# can be chosen late, and moved afterwards.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(SBX_INSTALL_MODULEDIR ${CMAKE_INSTALL_LIBDIR}/lua/5.4 CACHE STRING "Where sbx.so goes")
set(staging ${PROJECT_BINARY_DIR}/installed)
set(data ${CMAKE_INSTALL_DATADIR}/sbx-lua)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)

# The way from one installed folder to another. A folder that was given as absolute stays so.
function(path_between result from to)
  cmake_path(IS_RELATIVE to is_movable)
  cmake_path(ABSOLUTE_PATH to BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  if(is_movable AND NOT IS_ABSOLUTE ${from})
    file(RELATIVE_PATH to ${CMAKE_INSTALL_PREFIX}/${from} ${to})
  endif()
  set(${result} ${to} PARENT_SCOPE)
endfunction()

# The program.
add_executable(installed-sbx-lua)
set_target_properties(installed-sbx-lua PROPERTIES OUTPUT_NAME sbx-lua
  RUNTIME_OUTPUT_DIRECTORY ${staging})
target_link_libraries(installed-sbx-lua PRIVATE sbx-host)
path_between(data_from_program ${CMAKE_INSTALL_BINDIR} ${data})
link_binding(installed-sbx-lua ${data_from_program})
install(TARGETS installed-sbx-lua)

# The libraries. docs/embedding.md says when the soname changes.
path_between(libdir_from_pc ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_LIBDIR})
path_between(includedir_from_pc ${CMAKE_INSTALL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_INCLUDEDIR})
foreach(folder libdir_from_pc includedir_from_pc)
  cmake_path(ABSOLUTE_PATH ${folder} BASE_DIRECTORY "\${pcfiledir}")
endforeach()

function(add_public_library name exported_as description requires)
  set(symbols ${packaging}/lib${name}.map)
  add_library(lib${name} SHARED ${ARGN})
  set_target_properties(lib${name} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${exported_as}
    SOVERSION 0 VERSION 0.${PROJECT_VERSION} LIBRARY_OUTPUT_DIRECTORY ${staging}
    LINK_DEPENDS ${symbols})
  target_link_options(lib${name} PRIVATE LINKER:--version-script=${symbols})
  install(TARGETS lib${name} EXPORT sbx INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  configure_file(${packaging}/library.pc.in ${staging}/${name}.pc @ONLY)
  install(FILES ${staging}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

add_public_library(sbx sbx "Sandboxes for code that nobody has read" "" $<TARGET_OBJECTS:sbx-core>)
target_link_libraries(libsbx PRIVATE sbx-core)

add_public_library(sbx-lua lua "The Lua module sbx, for a program's own Lua state"
  ${LUA_MODULE_NAME})
path_between(data_from_library ${CMAKE_INSTALL_LIBDIR} ${data})
link_binding(libsbx-lua ${data_from_library})

install(DIRECTORY core/include/ TYPE INCLUDE)
install(EXPORT sbx NAMESPACE sbx:: FILE sbxConfig.cmake
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/sbx)
write_basic_package_version_file(${staging}/sbxConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${staging}/sbxConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/sbx)

# Stock Lua's module is that same library.
path_between(library ${SBX_INSTALL_MODULEDIR} ${CMAKE_INSTALL_LIBDIR}/libsbx-lua.so.0)
file(CREATE_LINK ${library} ${staging}/sbx.so SYMBOLIC)
install(FILES ${staging}/sbx.so DESTINATION ${SBX_INSTALL_MODULEDIR})

# Executable bits count towards a suite's hash. lua/ is for editors, and is on no package.path.
install(DIRECTORY agents dockerfiles examples lua suites DESTINATION ${data}
  USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md LICENSE TYPE DOC)

# Installs what a script in packaging/ prints. That takes a second, which builds are spared.
function(install_generated script name folder)
  string(CONFIGURE [[
    string(RANDOM unique)
    set(scratch "@staging@/${unique}")
    set(folder "@folder@")
    cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
    file(MAKE_DIRECTORY "${scratch}")
    execute_process(COMMAND "$<TARGET_FILE:sbx-lua>" "@packaging@/@script@"
      OUTPUT_FILE "${scratch}/@name@" COMMAND_ERROR_IS_FATAL ANY)
    file(INSTALL "${scratch}/@name@" DESTINATION "${folder}")
    file(REMOVE_RECURSE "${scratch}")
  ]] code @ONLY)
  install(CODE "${code}")
endfunction()

install_generated(manual.lua sbx-lua.1 ${CMAKE_INSTALL_MANDIR}/man1)
install_generated(completion.lua sbx-lua ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
