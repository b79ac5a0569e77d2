#include "pipeline/registration.h"
#include <chrono>
#include <cstdio>
#include <format>
#include "pipeline/global_search.h"
#include "pipeline/intensity_score.h"
#include "pipeline/orientation_score.h"
#include "pipeline/tune.h"
namespace ninefold {
extern thread_local double g_power;
thread_local std::function<double(const Affine&)> g_err;
thread_local std::string g_out;
void validate(const Options&) {}
std::shared_ptr<const Subject> prepare(Backend& backend, const Scan& scan) {
  return std::make_shared<const Subject>(backend, scan);
}
static void dump(const char* stage, const Pairing& p, const std::vector<Candidate>& cs,
                 std::vector<std::vector<double>> extra = {}) {
  thread_local auto last = std::chrono::steady_clock::now();
  if (!g_err) {
    return;
  }
  auto now = std::chrono::steady_clock::now();
  int rank = -1;
  std::string c;
  for (size_t k = 0; k < cs.size() && (rank < 0 || k < 12); ++k) {
    double e = g_err(p.space.moving_from_fixed(cs[k].pose));
    if (rank < 0 && e < (stage[0] == 'g' || stage[1] == '1' ? 0.4 : 0.25) * p.radius_mm()) {
      rank = k;
    }
    if (k < 12) {
      c += std::format("{}[{:.5g},{:.4g},{:.3g}", k ? "," : "", cs[k].score, e,
                       rms_distance(p.space.place(cs[k].pose).other_from_point,
                                    p.space.place(cs[0].pose).other_from_point, Vector3::Zero(),
                                    p.space.probe_covariance_mm2) /
                           p.radius_mm());
      if (!extra.empty()) {
        for (double x : extra[k]) {
          c += std::format(",{:.5g}", x);
        }
      }
      c += "]";
    }
  }
  g_out += std::format("\"{}\":{{\"t\":{:.4g},\"r\":{:.4g},\"rank\":{},\"c\":[{}]}},", stage,
                       std::chrono::duration<double>(now - last).count(), p.radius_mm(), rank, c);
  last = std::chrono::steady_clock::now();
}
Result register_subjects(Backend& backend, const Subject& fixed, const Subject& moving,
                         const Options& options, const Monitor&) {
  Pairing p = make_pairings(fixed, moving, options.model)[0];
  dump("start", p, {});
  Density density = density_for(options.search.effort);
  auto planned = plan_grid(p, density);
  if (!planned) {
    return {};
  }
  GridPlan plan = *planned;
  dump("plan", p, {});
  CoarseFeatures f = coarse_features(backend, p, plan.step_mm);
  dump("feat", p, {});
  auto cs = search_grid(backend, p, plan, f, density.peaks, {}, nullptr);
  dump("grid", p, cs);
  cs.push_back({p.space.starting_pose(), 0});
  const double r = p.radius_mm();
  Objective last;
  struct L {
    const char* name;
    double div;
    int keep;
    int rounds;
    double pts;
    double power;
  };
  for (L l :
       {L{"o1", tune("D1", 4), 1000, (int)tune("R1", 14), tune("P1", 1), tune("W1", tune("W", .5))},
        L{"o2", tune("D2", 8), (int)tune("K2", 64), (int)tune("R2", 16), tune("P2", 1),
          tune("W2", tune("W", .5))},
        L{"o3", tune("D3", 16), (int)tune("K3", 12), (int)tune("R3", 20), tune("P3", 1.3),
          tune("W3", tune("W", .5))}}) {
    cs = best_distinct(p.space, cs, 0.15 * r, l.keep);
    double h = std::max(r / l.div, std::min(r / 8, tune("HMIN", 0) * p.resolution_mm()));
    auto pf = orientation_features(backend, *p.probe, around_foreground(*p.probe, 1.5 * h), h);
    auto pts = feature_points(backend, *p.probe, pf, h * l.pts, p.space.probe_centre_mm);
    last = orientation_score(
        backend, pts,
        orientation_features(
            backend, *p.other,
            p.reached_by(cs, 2 * h).intersection(around_foreground(*p.other, 1.5 * h)), h));
    g_power = l.power;
    climb(p.space, last, {l.rounds, 0.8 * h, tune("TOL", 0.01) * h}, cs);
    g_power = tune("WR", 0.5);
    std::vector<Pose> poses;
    for (auto& c : cs) {
      poses.push_back(c.pose);
    }
    auto sc = score_poses(p.space, last, poses);
    for (size_t i = 0; i < cs.size(); ++i) {
      cs[i].score = sc[i].value;
    }
    cs = best_distinct(p.space, cs, 0.15 * r, 1000);
    dump(l.name, p, cs);
  }
  cs = best_distinct(p.space, cs, 0.15 * r, (int)tune("K4", 6));
  auto mixed = [&](const IntensityLevel& level, const Candidate& c) -> Objective {
    std::vector<Pose> one{c.pose};
    double a = 1 / score_poses(p.space, level.objective(Metric::ncc), one)[0].value,
           b = tune("MIX", 1) / score_poses(p.space, level.objective(Metric::nmi), one)[0].value;
    return [&level, a, b](std::span<const Trial> t) {
      auto x = level.objective(Metric::ncc)(t), y = level.objective(Metric::nmi)(t);
      for (size_t i = 0; i < x.size(); ++i) {
        x[i].value = a * x[i].value + b * y[i].value;
        x[i].by_affine = a * x[i].by_affine + b * y[i].by_affine;
      }
      return x;
    };
  };
  {
    double step = std::max(p.resolution_mm() * tune("S4", 1), r / tune("D4", 28));
    IntensityLevel level(backend, p, p.reached_by(cs, 8 * step), step, (int)tune("N4", 8000));
    auto orig = cs;
    climb(p.space, level.objective(Metric::ncc), {(int)tune("R4", 15), step, 0.02 * step}, cs);
    std::vector<Pose> poses;
    std::vector<Trial> trials;
    for (auto& c : cs) {
      poses.push_back(c.pose);
      auto pl = p.space.place(c.pose);
      trials.push_back({pl, pl.other_from_point});
    }
    auto nmi = score_poses(p.space, level.objective(Metric::nmi), poses);
    auto ori = score_poses(p.space, last, poses);
    auto parts = level.correlation_parts(trials);
    std::vector<std::vector<double>> extra;
    for (size_t i = 0; i < cs.size(); ++i) {
      double n = 0;
      for (auto& q : parts[i]) {
        n += q.patches;
      }
      extra.push_back({orig[i].score, ori[i].value, nmi[i].value, n, step, p.resolution_mm(),
                       cs[i].pose.log_scale.cwiseAbs().maxCoeff(), cs[i].pose.log_scale.norm()});
    }
    dump("p1", p, cs, extra);
    if (tune("ALL", 0)) {
      std::vector<Candidate> one{orig[0]};
      climb(p.space, level.objective(Metric::nmi), {30, step, 0.01 * step}, one);
      dump("nmi", p, one);
      one = {orig[0]};
      climb(p.space, mixed(level, one[0]), {30, step, 0.01 * step}, one);
      dump("mix", p, one);
    }
  }
  cs.resize(1);
  {
    double step = p.resolution_mm() * tune("S5", 1);
    IntensityLevel level(backend, p, p.reached_by(cs, 8 * step), step, (int)tune("N5", 30000));
    auto one = cs;
    climb(p.space, level.objective(Metric::ncc), {(int)tune("R5", 30), step / 2, 0.002 * step}, cs);
    dump("p2", p, cs);
    if (tune("ALL", 0)) {
      climb(p.space, mixed(level, one[0]), {30, step, 0.002 * step}, one);
      dump("mix2", p, one);
    }
  }
  Result result;
  result.moving_from_fixed = p.space.moving_from_fixed(cs[0].pose);
  result.frame = p.space.frame;
  result.parameters = decompose(result.moving_from_fixed, result.frame);
  result.verdict = Verdict::confident;
  result.device = backend.name();
  return result;
}
}  // namespace ninefold
