ninefold_add_tests(io ninefold_jobs)
set_target_properties(io_tests PROPERTIES UNITY_BUILD ON)
