file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ninefold_transforms STATIC ${sources})
target_include_directories(ninefold_transforms PUBLIC ${PROJECT_SOURCE_DIR} include)
target_link_libraries(ninefold_transforms PUBLIC Eigen3::Eigen)
