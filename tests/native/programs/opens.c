/* Calls begin() in the library that it is given. */
#include <dlfcn.h>

int main(int count, char **arguments)
{
    int (*begin)(void) = dlsym(dlopen(arguments[1], RTLD_NOW), "begin");
    return begin();
}
