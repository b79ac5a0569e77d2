# Contours and dose, moved onto another DICOM series.
add_part(ninefold_therapy *.cpp)
target_link_libraries(ninefold_therapy PUBLIC ninefold_apply PRIVATE Boost::headers TBB::tbb)
