# Builds the examples against an installed sbx-lua: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.20)
project(sbx-examples C)

find_package(sbx 0.1 REQUIRED)
find_package(Lua 5.4 EXACT REQUIRED)

add_executable(run-command run-command.c)
target_link_libraries(run-command PRIVATE sbx::sbx)

add_executable(run-suite run-suite.c)
target_include_directories(run-suite PRIVATE ${LUA_INCLUDE_DIR})
target_link_libraries(run-suite PRIVATE sbx::lua ${LUA_LIBRARIES})
