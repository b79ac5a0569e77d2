#include "pipeline/registration.h"
#include <chrono>
#include <cstdio>
#include "pipeline/global_search.h"
#include "pipeline/intensity_score.h"
#include "pipeline/orientation_score.h"
#include "pipeline/tune.h"
namespace ninefold {
void validate(const Options&) {}
std::shared_ptr<const Subject> prepare(Backend& backend, const Scan& scan) {
  return std::make_shared<const Subject>(backend, scan);
}
static void dump(const char* stage, const Pairing& p, const std::vector<Candidate>& cs,
                 std::vector<std::vector<double>> extra = {}) {
  static auto last = std::chrono::steady_clock::now();
  if (!getenv("DUMP")) {
    return;
  }
  auto now = std::chrono::steady_clock::now();
  printf("{\"stage\":\"%s\",\"t\":%g,\"r\":%g,\"pm\":%d,\"c\":[", stage,
         std::chrono::duration<double>(now - last).count(), p.radius_mm(), p.space.probe_is_moving);
  for (size_t k = 0; k < cs.size(); ++k) {
    auto m = p.space.moving_from_fixed(cs[k].pose);
    printf("%s[%.6g", k ? "," : "", cs[k].score);
    for (int i = 0; i < 12; ++i) {
      printf(",%.9g", m(i / 4, i % 4));
    }
    if (!extra.empty()) {
      for (double e : extra[k]) {
        printf(",%.6g", e);
      }
    }
    printf("]");
  }
  printf("]}\n");
  last = std::chrono::steady_clock::now();
}
Result register_subjects(Backend& backend, const Subject& fixed, const Subject& moving,
                         const Options& options, const Monitor&) {
  Pairing p = make_pairings(fixed, moving, options.model)[0];
  dump("start", p, {});
  Density density = density_for(options.search.effort);
  GridPlan plan = *plan_grid(p, density);
  CoarseFeatures f = coarse_features(backend, p, plan.step_mm);
  dump("feat", p, {});
  auto cs = search_grid(backend, p, plan, f, density.peaks, {}, nullptr);
  dump("grid", p, cs);
  if (getenv("DUMP")) {
    printf("{\"stage\":\"flop\",\"t\":%g,\"c\":[]}\n", plan.flop() * 1e-12);
  }
  cs.push_back({p.space.starting_pose(), 0});
  const double r = p.radius_mm();
  Objective last;
  struct L {
    const char* name;
    double div;
    int keep;
    int rounds;
    double pts;
  };
  for (L l : {L{"o1", tune("D1", 4), 1000, (int)tune("R1", 14), tune("P1", 1)},
              L{"o2", tune("D2", 8), (int)tune("K2", 64), (int)tune("R2", 16), tune("P2", 1)},
              L{"o3", tune("D3", 16), (int)tune("K3", 12), (int)tune("R3", 20), tune("P3", 1.3)}}) {
    cs = best_distinct(p.space, cs, 0.15 * r, l.keep);
    double h = r / l.div;
    auto pf = orientation_features(backend, *p.probe, around_foreground(*p.probe, 1.5 * h), h);
    auto pts = feature_points(backend, *p.probe, pf, h * l.pts, p.space.probe_centre_mm);
    last = orientation_score(
        backend, pts,
        orientation_features(backend, *p.other, around_foreground(*p.other, 1.5 * h), h));
    climb(p.space, last, {l.rounds, 0.8 * h, 0.01 * h}, cs);
    cs = best_distinct(p.space, cs, 0.15 * r, 1000);
    dump(l.name, p, cs);
  }
  cs = best_distinct(p.space, cs, 0.15 * r, (int)tune("K4", 6));
  {
    double step = std::max(p.resolution_mm(), r / tune("D4", 28));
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
      extra.push_back({orig[i].score, ori[i].value, nmi[i].value, n});
    }
    dump("p1", p, cs, extra);
    if (tune("ALL", 0)) {
      for (Metric m : {Metric::nmi, Metric::cr}) {
        std::vector<Candidate> one{orig[0]};
        climb(p.space, level.objective(m), {30, step, 0.01 * step}, one);
        dump(m == Metric::nmi ? "nmi" : "cr", p, one);
      }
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
      climb(p.space, level.objective(Metric::nmi), {30, step, 0.002 * step}, one);
      dump("nmi2", p, one);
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
