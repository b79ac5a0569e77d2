# A result as people and programs read it: text, JSON, pictures and the pages.
find_package(Freetype REQUIRED)
find_package(PNG REQUIRED)
find_package(libjpeg-turbo REQUIRED CONFIG)
find_file(NINEFOLD_FONT DejaVuSans.ttf REQUIRED
  PATHS ${CMAKE_PREFIX_PATH} ENV CONDA_PREFIX /usr/share
  PATH_SUFFIXES fonts fonts/truetype/dejavu fonts/dejavu-sans-fonts fonts/TTF
  DOC "The TrueType font that labels the snapshot")

add_part(ninefold_report *.cpp)
target_link_libraries(ninefold_report
  PUBLIC ninefold_pipeline
  PRIVATE ninefold_io_common ninefold_kernels Boost::headers Freetype::Freetype PNG::PNG
          libjpeg-turbo::turbojpeg nlohmann_json::nlohmann_json simdutf::simdutf TBB::tbb)

# Defines a function of html.h, which returns the remaining arguments' files.
function(embed name)
  list(TRANSFORM ARGN PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/ REGEX "^(page|pair|series|cohort|template)/")
  add_custom_command(OUTPUT ${name}.cpp
    COMMAND ${CMAKE_COMMAND} -Dname=${name} "-Dfiles=${ARGN}"
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
    DEPENDS embed.cmake ${ARGN}
    VERBATIM)
  target_sources(ninefold_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
endfunction()

set(report page/base.css pair/page.css page/dom.js page/report.js)
embed(pair_page ${report} pair/page.html page/foot.html pair/viewer.css pair/print.css
  page/axes.js pair/pictures.js pair/viewer.js pair/landscape.js pair/shifts.js pair/directions.js
  pair/sections.js pair/main.js)
embed(series_page ${report} series/page.html page/foot.html series/page.css page/axes.js
  series/tracks.js series/main.js)
embed(template_page ${report} template/page.html page/foot.html template/page.css template/main.js)
embed(cohort_page cohort/page.html page/base.css cohort/page.css page/dom.js page/axes.js
  cohort/table.js cohort/decisions.js cohort/plots.js cohort/cards.js cohort/main.js)
embed(label_font ${NINEFOLD_FONT})
