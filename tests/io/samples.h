#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <random>
#include <string>

#include "ninefold/error.h"
#include "ninefold/geometry.h"

namespace ninefold::io {

/// A folder of the test's own, and seeded random geometry.
class FileTest : public testing::Test {
 protected:
  FileTest() {
    std::string pattern = std::filesystem::temp_directory_path() / "ninefold-XXXXXX";
    folder_ = mkdtemp(pattern.data());
  }
  ~FileTest() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string file(const std::string& name) const { return folder_ / name; }
  double uniform(double low, double high) {
    return std::uniform_real_distribution(low, high)(random_);
  }
  Vector3 vector(double low, double high) {
    return {uniform(low, high), uniform(low, high), uniform(low, high)};
  }

  /// Any turn, with unequal scales. Half are reflections, and half are sheared.
  Affine random_matrix() {
    Parameters parameters{vector(-180, 180), vector(-90, 90), vector(0.3, 3), Vector3::Zero()};
    parameters.scale.x() *= uniform(0, 1) < 0.5 ? -1 : 1;
    if (uniform(0, 1) < 0.5) {
      parameters.shear = vector(-0.3, 0.3);
    }
    return compose(parameters, {});
  }
  Grid random_grid() {
    const auto size = vector(2, 14).cast<std::int64_t>().eval();
    return {{size.x(), size.y(), size.z()}, random_matrix()};
  }

  std::filesystem::path folder_;
  std::mt19937_64 random_{20};
};

inline double gap(const Affine& a, const Affine& b) {
  return (a.matrix() - b.matrix()).cwiseAbs().maxCoeff();
}

/// The message of the InputError that `call` throws, or nothing.
template <typename Call>
std::string refusal(const Call& call) {
  try {
    call();
  } catch (const InputError& error) {
    return error.what();
  }
  return "";
}

}  // namespace ninefold::io
