find_package(Boost REQUIRED CONFIG COMPONENTS program_options)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(ninefold ${sources})
target_link_libraries(ninefold PRIVATE ninefold_jobs Boost::program_options)
