ninefold_add_tests(kernels ninefold_kernels ${CMAKE_DL_LIBS})
