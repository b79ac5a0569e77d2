# Moving images, points and gradients by a transform.
add_part(ninefold_apply *.cpp)
target_link_libraries(ninefold_apply PUBLIC ninefold_io PRIVATE ninefold_kernels Boost::headers TBB::tbb)
