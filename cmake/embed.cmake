# cmake -DINPUT=FILE -DOUTPUT=FILE -DNAME=ARRAY -P embed.cmake: a file's bytes as a C array.
file(READ ${INPUT} bytes HEX)
string(REPEAT "." 128 one_line)
string(REGEX REPLACE "(${one_line})" "\\1\n" bytes "${bytes}")
string(REGEX REPLACE "([0-9a-f][0-9a-f])" "0x\\1," bytes "${bytes}")
file(WRITE ${OUTPUT} "static _Alignas(8) const unsigned char ${NAME}[] = {\n${bytes}};\n")
