// Valgrind's client requests are C macros. Without its headers this still builds, for linting.
#include <stdlib.h>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
void mark_secret(void *bytes, size_t length) { VALGRIND_MAKE_MEM_UNDEFINED(bytes, length); }
void pause_reports(void) { VALGRIND_DISABLE_ERROR_REPORTING; }
void resume_reports(void) { VALGRIND_ENABLE_ERROR_REPORTING; }
#else
void mark_secret(void *bytes, size_t length) { abort(); }
void pause_reports(void) { abort(); }
void resume_reports(void) { abort(); }
#endif
