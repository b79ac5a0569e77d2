// A host that is built against the installation, around the manual's ITK example. It hands over
// images of ITK's own, and prints where ITK's transform takes the origin and three unit points.

#include <ninefold/files.h>
#include <ninefold/itk.h>

#include <iostream>

#include "with_itk.cpp"  // The test takes it from the manual.

int main(int /*argc*/, char** argv) {
  const auto fixed = ninefold::to_itk(ninefold::read_image(argv[1]).image);
  const auto floats = ninefold::to_itk(ninefold::read_image(argv[2]).image);

  // The same scan, in a region that does not start at index 0.
  const auto moving = itk::Image<short, 3>::New();
  moving->CopyInformation(floats);
  moving->SetOrigin(floats->TransformIndexToPhysicalPoint<double>({{-3, 2, -5}}));
  moving->SetRegions(itk::ImageRegion<3>({{3, -2, 5}}, floats->GetBufferedRegion().GetSize()));
  moving->Allocate();
  std::copy_n(floats->GetBufferPointer(), floats->GetPixelContainer()->Size(),
              moving->GetBufferPointer());

  const auto transform = align(*fixed, *moving);
  std::cout.precision(17);
  for (int axis = 0; axis < 4; ++axis) {
    itk::Point<double, 3> point{};
    if (axis < 3) {
      point[axis] = 1;
    }
    const auto moved = transform->TransformPoint(point);
    std::cout << moved[0] << ' ' << moved[1] << ' ' << moved[2] << '\n';
  }
}
