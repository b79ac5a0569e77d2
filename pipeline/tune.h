#pragma once
#include <cstdlib>
inline double tune(const char* name, double value) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atof(text) : value;
}
#include <format>
#include <functional>
#include <string>
#include "pipeline/pairing.h"
namespace ninefold {
extern thread_local std::function<double(const Affine&)> g_err;
extern thread_local std::string g_out;
inline void dump(std::string stage, const Pairing& p, const std::vector<Candidate>& cs,
                 std::vector<std::vector<double>> extra = {}) {
  if (!g_err) {
    return;
  }
  while (g_out.find("\"" + stage + "\"") != std::string::npos) {
    stage += "+";
  }
  int rank = -1;
  std::string c;
  for (size_t k = 0; k < cs.size() && (rank < 0 || k < 8); ++k) {
    double e = g_err(p.space.moving_from_fixed(cs[k].pose));
    if (rank < 0 && e < (stage[0] == 'g' || stage[1] == '1' ? 0.4 : 0.25) * p.radius_mm()) {
      rank = k;
    }
    if (k < 8) {
      c += std::format("{}[{:.5g},{:.4g}", k ? "," : "", cs[k].score, e);
      if (!extra.empty()) {
        for (double x : extra[k]) {
          c += std::format(",{:.5g}", x);
        }
      }
      c += "]";
    }
  }
  g_out += std::format("\"{}\":{{\"rank\":{},\"c\":[{}]}},", stage, rank, c);
}
}  // namespace ninefold
