#include "core/thread.h"

#ifdef _WIN32
#include <process.h>
#include <windows.h>

static unsigned __stdcall thread_main(void *argument) {
    tfp_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

bool tfp_thread_start(tfp_thread *thread) {
    thread->handle = (HANDLE)_beginthreadex(NULL, 0, thread_main, thread, 0, NULL);
    return thread->handle != NULL;
}

void tfp_thread_join(tfp_thread *thread) {
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void tfp_mutex_init(tfp_mutex *mutex) {
    InitializeSRWLock((SRWLOCK *)mutex);
}

void tfp_mutex_destroy(tfp_mutex *mutex) {
    (void)mutex;
}

void tfp_mutex_lock(tfp_mutex *mutex) {
    AcquireSRWLockExclusive((SRWLOCK *)mutex);
}

void tfp_mutex_unlock(tfp_mutex *mutex) {
    ReleaseSRWLockExclusive((SRWLOCK *)mutex);
}

void tfp_condition_init(tfp_condition *condition) {
    InitializeConditionVariable((CONDITION_VARIABLE *)condition);
}

void tfp_condition_destroy(tfp_condition *condition) {
    (void)condition;
}

void tfp_condition_wait(tfp_condition *condition, tfp_mutex *mutex) {
    SleepConditionVariableSRW((CONDITION_VARIABLE *)condition, (SRWLOCK *)mutex, INFINITE, 0);
}

void tfp_condition_wake_all(tfp_condition *condition) {
    WakeAllConditionVariable((CONDITION_VARIABLE *)condition);
}
#else
static void *thread_main(void *argument) {
    tfp_thread *thread = argument;
    thread->run(thread->argument);
    return NULL;
}

bool tfp_thread_start(tfp_thread *thread) {
    return pthread_create(&thread->handle, NULL, thread_main, thread) == 0;
}

void tfp_thread_join(tfp_thread *thread) {
    pthread_join(thread->handle, NULL);
}

void tfp_mutex_init(tfp_mutex *mutex) {
    pthread_mutex_init(mutex, NULL);
}

void tfp_mutex_destroy(tfp_mutex *mutex) {
    pthread_mutex_destroy(mutex);
}

void tfp_mutex_lock(tfp_mutex *mutex) {
    pthread_mutex_lock(mutex);
}

void tfp_mutex_unlock(tfp_mutex *mutex) {
    pthread_mutex_unlock(mutex);
}

void tfp_condition_init(tfp_condition *condition) {
    pthread_cond_init(condition, NULL);
}

void tfp_condition_destroy(tfp_condition *condition) {
    pthread_cond_destroy(condition);
}

void tfp_condition_wait(tfp_condition *condition, tfp_mutex *mutex) {
    pthread_cond_wait(condition, mutex);
}

void tfp_condition_wake_all(tfp_condition *condition) {
    pthread_cond_broadcast(condition);
}
#endif
