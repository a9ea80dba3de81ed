# Generates the C files that put the guest and the Lua runtime inside the binaries.

# Appends to `variable` a C array `symbol` that holds the file and a NUL, and its size `symbol`_size.
# BEFORE and AFTER give text to put around the file.
function(append_embedding variable symbol path)
  cmake_parse_arguments(PARSE_ARGV 3 text "" "BEFORE;AFTER" "")
  set(${variable} "${${variable}}
__asm__(\".pushsection .rodata\\n.global ${symbol}, ${symbol}_size\\n\"
        \".hidden ${symbol}, ${symbol}_size\\n\"
        \"${symbol}: .ascii \\\"${text_BEFORE}\\\"\\n.incbin \\\"${path}\\\"\\n\"
        \".ascii \\\"${text_AFTER}\\\"\\n1: .byte 0\\n.balign 8\\n\"
        \"${symbol}_size: .dc.a 1b - ${symbol}\\n.popsection\");
extern const char ${symbol}[];
" PARENT_SCOPE)
endfunction()

function(write_embedding result name text)
  set(path ${PROJECT_BINARY_DIR}/generated/${name}.c)
  file(CONFIGURE OUTPUT ${path} CONTENT "@text@" @ONLY)
  set_source_files_properties(${path} PROPERTIES OBJECT_DEPENDS "${ARGN}")
  set(${result} ${path} PARENT_SCOPE)
endfunction()

function(embed_guest result)
  set(guest ${PROJECT_BINARY_DIR}/sbx-guest)
  set(copy ${PROJECT_BINARY_DIR}/generated/sbx-guest)
  add_custom_command(OUTPUT ${copy} DEPENDS sbx-guest
    COMMAND ${CMAKE_COMMAND} -E copy ${guest} ${copy})
  append_embedding(text guest_program ${copy})
  write_embedding(path guest "${text}" ${copy})
  set(${result} ${path} PARENT_SCOPE)
endfunction()

# A file that is not Lua, such as a/b.css, becomes the module a.b.css, which returns its text.
function(embed_lua result)
  set(patterns *.lua *.html *.css *.js *.py)
  list(TRANSFORM patterns PREPEND ${PROJECT_SOURCE_DIR}/lua/sbx/)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(text "#include \"bind/embedded.h\"\n")
  foreach(source ${sources})
    file(RELATIVE_PATH file ${PROJECT_SOURCE_DIR}/lua ${source})
    string(REGEX REPLACE "(/init)?\\.lua$" "" module ${file})
    string(REPLACE "/" "." module ${module})
    string(MAKE_C_IDENTIFIER ${file} symbol)
    if(file MATCHES "\\.lua$")
      append_embedding(text ${symbol} ${source})
    else()
      append_embedding(text ${symbol} ${source} BEFORE "return [====[" AFTER "]====]")
    endif()
    string(APPEND rows "    {\"${module}\", \"@${file}\", ${symbol}},\n")
  endforeach()
  string(APPEND text "\nconst struct lua_module lua_modules[] = {\n${rows}    {0},\n};\n")
  write_embedding(path lua "${text}" ${sources})
  set(${result} ${path} PARENT_SCOPE)
endfunction()
