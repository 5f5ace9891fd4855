/* The little of POSIX or Windows threads that the core needs. */
#ifndef TFP_CORE_THREAD_H
#define TFP_CORE_THREAD_H

#include <stdbool.h>

#ifdef _WIN32
/* SRWLOCK, CONDITION_VARIABLE and HANDLE are one pointer each. */
typedef void *tfp_mutex, *tfp_condition, *tfp_thread_handle;
#else
#include <pthread.h>
typedef pthread_mutex_t tfp_mutex;
typedef pthread_cond_t tfp_condition;
typedef pthread_t tfp_thread_handle;
#endif

typedef struct {
    void (*run)(void *argument);
    void *argument;
    tfp_thread_handle handle;
} tfp_thread;

/* `thread` must stay where it is until it is joined. */
bool tfp_thread_start(tfp_thread *thread);
void tfp_thread_join(tfp_thread *thread);

void tfp_mutex_init(tfp_mutex *mutex);
void tfp_mutex_destroy(tfp_mutex *mutex);
void tfp_mutex_lock(tfp_mutex *mutex);
void tfp_mutex_unlock(tfp_mutex *mutex);

void tfp_condition_init(tfp_condition *condition);
void tfp_condition_destroy(tfp_condition *condition);
void tfp_condition_wait(tfp_condition *condition, tfp_mutex *mutex);
void tfp_condition_wake_all(tfp_condition *condition);

#endif
