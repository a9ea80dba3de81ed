/* The process that removes closed sandboxes' folders, so that the host need not fork for each. */
#pragma once

/* Removes each folder that the host names on HELPER_CHANNEL, until the host goes. */
_Noreturn void remover_serve(void);
