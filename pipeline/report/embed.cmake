# Writes ${name}.cpp, whose function ${name}() returns the bytes of ${files}.
foreach(file IN LISTS files)
  file(READ ${file} hex HEX)
  string(APPEND bytes ${hex})
endforeach()
string(REGEX REPLACE ".." "\\\\x\\0" bytes ${bytes})
file(WRITE ${name}.cpp "#include \"pipeline/report/embedded.h\"
std::string_view ninefold::report::${name}() {
  using namespace std::string_view_literals;
  return \"${bytes}\"sv;
}
")
