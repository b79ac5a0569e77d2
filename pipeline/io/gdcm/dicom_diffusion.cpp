#include "pipeline/io/gdcm/dicom_diffusion.h"

#include <Eigen/Eigenvalues>
#include <cmath>
#include <set>

#include "transforms/formatted.h"

namespace ninefold::io::gdcm_side {
namespace {

constexpr tag::Private kSiemensBValue{0x0019, 0x0c, "SIEMENS MR HEADER"};
constexpr tag::Private kSiemensKind{0x0019, 0x0d, "SIEMENS MR HEADER"};
constexpr tag::Private kSiemensDirection{0x0019, 0x0e, "SIEMENS MR HEADER"};
constexpr tag::Private kSiemensBMatrix{0x0019, 0x27, "SIEMENS MR HEADER"};
constexpr tag::Private kPhilipsDirection{0x2005, 0xb0,
                                         "Philips MR Imaging DD 001"};  // And the next two.
constexpr tag::Private kGeBValue{0x0043, 0x39, "GEMS_PARM_01"};
constexpr tag::Private kGeDirection{0x0019, 0xbb, "GEMS_ACQU_01"};  // And the next two.
constexpr tag::Private kUihBValue{0x0065, 0x09, "Image Private Header"};
constexpr tag::Private kUihDirection{0x0065, 0x37, "Image Private Header"};

/// Scanners give no direction to a frame up to this b-value, which serves as a reference.
constexpr double kMostUnweighted = 50;

std::optional<double> double_at(const Tags& tags, tag::Code code) {
  return tags.bytes(code).size() == sizeof(double) ? std::optional(tags.binary<double>(code))
                                                   : std::nullopt;
}

std::optional<Vector3> vector_at(const Tags& tags, tag::Code code) {
  if (tags.bytes(code).size() != 3 * sizeof(double)) {
    return std::nullopt;
  }
  return Vector3(tags.binary<double>(code, 0), tags.binary<double>(code, 1),
                 tags.binary<double>(code, 2));
}

/// `part` gives a b-matrix's xx, xy, xz, yy, yz and zz. The direction's sign means nothing.
template <typename Part>
Vector3 main_axis(const Part& part) {
  const Matrix3 matrix{
      {part(0), part(1), part(2)}, {part(1), part(3), part(4)}, {part(2), part(4), part(5)}};
  if (!matrix.allFinite() || !(matrix.trace() > 0)) {
    return Vector3::Zero();
  }
  const auto solver = Eigen::SelfAdjointEigenSolver<Matrix3>().computeDirect(matrix);
  const bool has_axis = solver.eigenvalues()[2] > 0.5 * matrix.trace();
  return has_axis ? Vector3(solver.eigenvectors().col(2)) : Vector3::Zero();
}

Matrix3 axes_of(const DicomSlice& slice) {
  Matrix3 axes;
  axes << slice.along_row, slice.along_column, slice.along_row.cross(slice.along_column);
  return axes;
}

/// By PS3.3 C.8.13.5.9, in patient coordinates.
SliceDiffusion standard_diffusion(const FrameTags& tags) {
  Tags holder = tags.holder(tag::diffusion_group, tag::b_value);
  for (const Tags& other : {tags.top.first(tag::diffusion_group), tags.top}) {
    holder = holder.has(tag::b_value) ? holder : other;
  }
  SliceDiffusion found;
  found.b_value = double_at(holder, tag::b_value);
  found.direction_lps = vector_at(
      holder.has(tag::gradient_group) ? holder.first(tag::gradient_group) : holder, tag::gradient);
  const Tags matrix = holder.first(tag::b_matrix_group);
  if (holder.text(tag::directionality) == "ISOTROPIC") {
    found.direction_lps = Vector3::Zero();
  } else if (!found.direction_lps && matrix.has(tag::b_matrix)) {
    found.direction_lps =
        main_axis([&](int i) { return matrix.binary<double>(tag::Code(tag::b_matrix + i)); });
  }
  return found;
}

void read_siemens(const Tags& top, SliceDiffusion& found) {
  if (!found.b_value) {
    std::vector<double> b_value = top.numbers(top.likely_place_of(kSiemensBValue));
    b_value = b_value.empty() ? csa_numbers(top, "B_value") : b_value;
    if (b_value.empty()) {
      return;
    }
    found.b_value = b_value.front();
  }
  found.direction_lps = vector_at(top, top.likely_place_of(kSiemensDirection));
  const tag::Code matrix = top.likely_place_of(kSiemensBMatrix);
  if (top.text(top.likely_place_of(kSiemensKind)) == "ISOTROPIC") {
    found.direction_lps = Vector3::Zero();
  } else if (found.direction_lps) {
    return;
  } else if (const auto stated = csa_numbers(top, "DiffusionGradientDirection");
             stated.size() == 3) {
    found.direction_lps = Vector3(stated.data());
  } else if (top.has(matrix) && found.b_value > kMostUnweighted) {
    found.direction_lps = main_axis([&](int i) { return top.binary<double>(matrix, i); });
  }
}

void read_philips(const Tags& tags, SliceDiffusion& found) {
  if (const tag::Code place = tags.likely_place_of(tag::philips_b_value);
      !found.b_value && tags.has(place)) {
    found.b_value = tags.binary<float>(place);
  }
  if (const tag::Code place = tags.likely_place_of(kPhilipsDirection); tags.has(place)) {
    const auto part = [&](int i) { return tags.binary<float>(tag::Code(place + i)); };
    found.direction_lps = Vector3(part(0), part(1), part(2));
  }
}

/// GE goes by the axes of readout, phase and slice, whose signs depend on the nearest of the three
/// anatomical planes. They are those that dcm2niix uses, where it has validated them.
void place_ge(const Vector3& logical, const Tags& top, const DicomSlice& slice,
              SliceDiffusion& found) {
  const std::string position = top.text(tag::patient_position);
  if (!top.text(tag::phase_direction).starts_with("COL")) {
    found.problem =
        "GE's signs are known only for a series that states phase encoding along its columns";
  } else if (!position.empty() && position != "HFS") {
    found.problem = "GE's signs are known only for a patient who lies head first and supine";
  }
  const Matrix3 axes = axes_of(slice);
  Eigen::Index across = 0;
  axes.col(2).cwiseAbs().maxCoeff(&across);
  const std::array<Vector3, 3> signs = {Vector3(1, 1, -1), Vector3(-1, 1, 1), Vector3(-1, -1, 1)};
  found.direction_lps = axes * logical.cwiseProduct(signs.at(across));
}

/// It states the series' largest b-value, and shortens the gradients of lower shells.
void read_ge(const Tags& top, const DicomSlice& slice, SliceDiffusion& found) {
  constexpr double kFlag = 1e9;  // Some versions add it.
  const std::string sequence = top.text(tag::scanning_sequence);
  if (const auto stated = top.numbers(top.likely_place_of(kGeBValue));
      !stated.empty() &&
      (found.b_value || sequence.empty() || sequence.find("EP") != std::string::npos)) {
    found.b_value = std::fmod(stated.front(), kFlag);
  }
  const tag::Code place = top.likely_place_of(kGeDirection);
  if (!found.b_value || !top.has(place)) {
    return;
  }
  const auto part = [&](int i) { return top.number(tag::Code(place + i), 0); };
  const Vector3 logical(part(0), part(1), part(2));
  place_ge(logical, top, slice, found);
  if (logical.norm() > 0.03 && logical.norm() < 0.97) {
    found.b_value = std::round(*found.b_value * logical.squaredNorm());
  }
}

/// United Imaging goes by the image's axes, whatever the standard's attributes beside its own say.
void read_uih(const Tags& top, const DicomSlice& slice, SliceDiffusion& found) {
  if (const auto own = vector_at(top, top.likely_place_of(kUihDirection))) {
    const auto b_value = double_at(top, top.likely_place_of(kUihBValue));
    found.b_value = b_value ? b_value : found.b_value;
    found.direction_lps = axes_of(slice) * *own;
  }
}

Vector3 direction_of(const SliceDiffusion& slice) {
  const Vector3 whole = slice.direction_lps.value_or(Vector3::Zero());
  // Siemens marks a trace with three times -1.
  const bool is_one = slice.b_value > 0 && whole.norm() > 1e-3 && whole.norm() < 1.5;
  return is_one ? whole.normalized() : Vector3::Zero();
}

Diffusion not_understood(std::string_view cause) {
  return {.problem = formatted("{}. Convert it with dcm2niix, and check the table that this makes",
                               cause)};
}

}  // namespace

SliceDiffusion slice_diffusion(const FrameTags& tags, const DicomSlice& slice) {
  const Tags& top = tags.top;
  if (const std::string modality = top.text(tag::modality); modality != "MR" && !modality.empty()) {
    return {};
  }
  SliceDiffusion found = standard_diffusion(tags);
  const std::string maker = lower_case(top.text(tag::manufacturer));
  const auto is_by = [&](std::string_view name, const tag::Private& own) {
    return maker.starts_with(name) || top.has(top.place_of(own));
  };
  if (is_by("uih", kUihDirection)) {
    read_uih(top, slice, found);
  } else if (!found.direction_lps || !found.b_value) {
    if (is_by("siemens", kSiemensBValue) || is_by("siemens", tag::siemens_image_header)) {
      read_siemens(top, found);
    } else if (is_by("philips", tag::philips_b_value)) {
      read_philips(tags.single(), found);
    } else if (is_by("ge", kGeBValue)) {
      read_ge(top, slice, found);
    }
  }
  if (found.b_value && !(*found.b_value >= 0 && std::isfinite(*found.b_value))) {
    found.b_value.reset();
  }
  // Canon's version 6.0 has only a comment such as "b=1500(0.445,0.000,0.895)".
  if (const std::string comment = top.text(tag::image_comments);
      found.b_value > 0 && !found.direction_lps && comment.starts_with("b=") &&
      std::ranges::count(comment, ',') == 2) {
    found.problem =
        "Canon's comments leave out the polarity of the phase encoding, on which their signs "
        "depend";
  }
  const std::string type = top.text(tag::image_type);
  const auto is = [&](std::string_view word) { return type.find(word) != std::string::npos; };
  const bool is_map = is("TRACE") || is("ADC") || is("ISOTROPIC");
  found.is_due = is("DIFFUSION") && !is("DERIVED") && !is_map;
  if (is_map && !found.direction_lps) {
    found.direction_lps = Vector3::Zero();
  }
  return found;
}

Diffusion diffusion_table(std::span<const StackedSlice> slices, std::int64_t frames) {
  const auto any = [&](const auto& test) {
    return std::ranges::any_of(slices,
                               [&](const StackedSlice& s) { return test(s.slice.diffusion); });
  };
  if (!any([](const SliceDiffusion& slice) { return slice.b_value.has_value(); })) {
    const bool is_due = any([](const SliceDiffusion& slice) {
      return slice.is_due || slice.direction_lps.value_or(Vector3::Zero()).norm() > 0;
    });
    return is_due && frames > 1 ? not_understood("it states no b-values in a way that is known")
                                : Diffusion{};
  }
  const bool has_directions =
      any([](const SliceDiffusion& slice) { return slice.b_value > 0 && slice.direction_lps; });
  const std::size_t count = slices.size() / frames;
  Diffusion table;
  std::set<double> traces;
  for (std::int64_t frame = 0; frame < frames; ++frame) {
    const auto volume = slices.subspan(frame * count, count);
    const SliceDiffusion& own = volume.front().slice.diffusion;
    const double b_value = own.b_value.value_or(0);
    const Vector3 direction = direction_of(own);
    if (!own.problem.empty() && (!own.direction_lps || !direction.isZero(0))) {
      return not_understood(own.problem);
    }
    // Without directions, a series with one frame for each b-value holds traces. So may a last
    // frame.
    if (b_value > kMostUnweighted && !own.direction_lps &&
        (!traces.insert(b_value).second || (has_directions && frame + 1 < frames))) {
      return not_understood("it gives its b-values no directions in a way that is known");
    }
    if (std::ranges::any_of(volume, [&](const StackedSlice& other) {
          const SliceDiffusion& its = other.slice.diffusion;
          return std::abs(its.b_value.value_or(0) - b_value) > 10 + (0.05 * b_value) ||
                 (b_value > kMostUnweighted && direction_of(its).cross(direction).norm() > 0.05);
        })) {
      return not_understood("the slices of one volume have different ones");
    }
    table.b_values.push_back(b_value);
    table.directions_lps.push_back(direction);
  }
  return table;
}

}  // namespace ninefold::io::gdcm_side
