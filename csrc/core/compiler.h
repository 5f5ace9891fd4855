/* Optimisation hints, which other compilers may ignore. */
#ifndef TFP_CORE_COMPILER_H
#define TFP_CORE_COMPILER_H

#if defined(__GNUC__)
#define TFP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define TFP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define TFP_INLINE static inline __attribute__((always_inline))
#define TFP_MUST_CHECK __attribute__((warn_unused_result))
#define TFP_PREFETCH(address) __builtin_prefetch(address)
#else
#define TFP_LIKELY(condition) (condition)
#define TFP_UNLIKELY(condition) (condition)
#define TFP_INLINE static __forceinline
#define TFP_MUST_CHECK
#define TFP_PREFETCH(address) ((void)(address))
#endif

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "tfproto needs a little-endian machine"
#endif

#define TFP_MIN(a, b) ((a) < (b) ? (a) : (b))
#define TFP_MAX(a, b) ((a) > (b) ? (a) : (b))
#define TFP_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#endif
