ninefold_add_tests(api ninefold::ninefold)

add_executable(move_host host/move_host.cpp)
target_link_libraries(move_host PRIVATE ninefold::ninefold)
set_target_properties(move_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
