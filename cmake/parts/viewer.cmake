# Joins the files of the flame graph's viewer into one page, and turns that into two C arrays: what
# comes before the profile and what comes after. CMake alone does it, so it also cross-compiles.
function(unspool_embed_viewer)
  set(folder ${PROJECT_SOURCE_DIR}/src/output/flame/viewer)
  file(GLOB modules CONFIGURE_DEPENDS ${folder}/*.js)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
               ${modules} ${folder}/page.html ${folder}/page.css)

  # The modules become one, so only main.js may run anything as it loads, and it goes last.
  list(REMOVE_ITEM modules ${folder}/main.js)
  set(script "")
  foreach(module IN LISTS modules ITEMS ${folder}/main.js)
    file(READ ${module} text)
    string(REGEX REPLACE "\nimport {[^}]*} from \"[^\"]*\";" "" text "${text}")
    string(APPEND script "${text}")
  endforeach()

  file(READ ${folder}/page.css style)
  file(READ ${folder}/page.html page)
  string(REPLACE "<link rel=\"stylesheet\" href=\"page.css\">" "<style>\n${style}</style>"
         page "${page}")
  string(REPLACE "<script type=\"module\" src=\"main.js\">" "<script type=\"module\">\n${script}"
         page "${page}")

  set(marker "<!-- profile -->\n")
  string(FIND "${page}" "${marker}" start)
  string(LENGTH "${marker}" length)
  math(EXPR end "${start} + ${length}")
  string(SUBSTRING "${page}" 0 ${start} head)
  string(SUBSTRING "${page}" ${end} -1 tail)

  set(arrays "")
  string(REPEAT "." 128 one_line)
  foreach(part head tail)
    string(HEX "${${part}}" bytes)
    string(REGEX REPLACE "(${one_line})" "\\1\n" bytes "${bytes}")
    string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
    string(APPEND arrays "static const unsigned char viewer_${part}[] = {\n${bytes}};\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/output/viewer.inc CONTENT "${arrays}")
endfunction()

unspool_embed_viewer()
