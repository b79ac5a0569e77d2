# A result as people and programs read it: text, JSON, pictures and the report page.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ninefold_report STATIC ${sources})
target_link_libraries(ninefold_report PUBLIC ninefold_pipeline)
