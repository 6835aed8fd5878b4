// The errors that the simulated GPU can give: the driver's name, the runtime's, and the text. Their numbers are equal.
#pragma once

#define ERRORS(X) \
    X(CUDA_SUCCESS, cudaSuccess, "no error") \
    X(CUDA_ERROR_INVALID_VALUE, cudaErrorInvalidValue, "invalid argument") \
    X(CUDA_ERROR_OUT_OF_MEMORY, cudaErrorMemoryAllocation, "out of memory") \
    X(CUDA_ERROR_NOT_INITIALIZED, cudaErrorInitializationError, "initialization error") \
    X(CUDA_ERROR_INVALID_DEVICE, cudaErrorInvalidDevice, "invalid device ordinal") \
    X(CUDA_ERROR_INVALID_IMAGE, cudaErrorInvalidKernelImage, "device kernel image is invalid") \
    X(CUDA_ERROR_INVALID_CONTEXT, cudaErrorDeviceUninitialized, "invalid device context") \
    X(CUDA_ERROR_NO_BINARY_FOR_GPU, cudaErrorNoKernelImageForDevice, \
      "no kernel image is available for execution on the device") \
    X(CUDA_ERROR_INVALID_PTX, cudaErrorInvalidPtx, "a PTX JIT compilation failed") \
    X(CUDA_ERROR_FILE_NOT_FOUND, cudaErrorFileNotFound, "file not found") \
    X(CUDA_ERROR_INVALID_HANDLE, cudaErrorInvalidResourceHandle, "invalid resource handle") \
    X(CUDA_ERROR_ILLEGAL_STATE, cudaErrorIllegalState, "the operation cannot be performed in the present state") \
    X(CUDA_ERROR_NOT_FOUND, cudaErrorSymbolNotFound, "named symbol not found") \
    X(CUDA_ERROR_NOT_READY, cudaErrorNotReady, "device not ready") \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, cudaErrorIllegalAddress, "an illegal memory access was encountered") \
    X(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED, cudaErrorHostMemoryAlreadyRegistered, \
      "part or all of the requested memory range is already mapped") \
    X(CUDA_ERROR_MISALIGNED_ADDRESS, cudaErrorMisalignedAddress, "misaligned address") \
    X(CUDA_ERROR_LAUNCH_FAILED, cudaErrorLaunchFailure, "unspecified launch failure") \
    X(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, cudaErrorCooperativeLaunchTooLarge, \
      "too many blocks in cooperative launch") \
    X(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, cudaErrorGraphExecUpdateFailure, "the graph update was not performed") \
    X(CUDA_ERROR_NOT_SUPPORTED, cudaErrorNotSupported, "operation not supported") \
    X(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, cudaErrorStreamCaptureUnsupported, \
      "operation not permitted when stream is capturing")
