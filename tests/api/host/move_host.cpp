// move_host OUTPUT INPUT SERIES TRANSFORM, for tests/therapy.
#include <ninefold/files.h>

#include <iostream>

int main(int /*count*/, char** words) try {
  ninefold::move_onto_series(words[1], words[2], words[3], {ninefold::read_transform(words[4])},
                             ninefold::Verdict::ambiguous);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
