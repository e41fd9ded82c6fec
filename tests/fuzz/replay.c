/* Stands in for libFuzzer's main: gives each file that is named to the target, once. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        struct stat status;
        FILE *file = fopen(paths[i], "rb");
        if (!file || fstat(fileno(file), &status) != 0) {
            perror(paths[i]);
            exit(1);
        }
        size_t size = (size_t)status.st_size;
        uint8_t *data = malloc(size ? size : 1);
        if (!data || fread(data, 1, size, file) != size)
            abort();
        fclose(file);
        LLVMFuzzerTestOneInput(data, size);
        free(data);
        puts(paths[i]);
        fflush(stdout);
    }
    return 0;
}
