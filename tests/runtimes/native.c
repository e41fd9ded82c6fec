/* The C side of the programs in this folder: it spins, and calls back. Python loads it with ctypes,
 * and Java through JNI. */
#include <stdint.h>

__attribute__((noinline)) uint64_t native_spin(uint64_t rounds)
{
    volatile uint64_t state = 1;
    while (rounds--)
        state = state * 6364136223846793005U + 1;
    return state;
}

__attribute__((noinline)) int native_call(int (*callback)(void))
{
    return callback() + 1;
}

#ifdef WITH_JNI
#include <jni.h>

JNIEXPORT jlong JNICALL Java_Shop_spin(JNIEnv *env, jclass shop, jlong rounds)
{
    return (jlong)native_spin((uint64_t)rounds) + 1;
}

JNIEXPORT jlong JNICALL Java_Shop_callBack(JNIEnv *env, jclass shop)
{
    jmethodID method = (*env)->GetStaticMethodID(env, shop, "calledBack", "()J");
    return (*env)->CallStaticLongMethod(env, shop, method) + 1;
}
#endif
