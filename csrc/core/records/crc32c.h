/* CRC-32C (Castagnoli), with the CPU's instruction where there is one. */
#ifndef TFP_CORE_RECORDS_CRC32C_H
#define TFP_CORE_RECORDS_CRC32C_H

#include <stddef.h>
#include <stdint.h>

typedef uint32_t tfp_crc32c_function(const uint8_t *data, size_t size);

/* The fastest implementation that this CPU can run. */
tfp_crc32c_function *tfp_crc32c_select(void);

tfp_crc32c_function tfp_crc32c_portable;

#endif
