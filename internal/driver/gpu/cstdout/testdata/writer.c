#include <pthread.h>
#include <stdio.h>

int speak(int *descriptor) {
	printf("%s %d\n", NAME, 1);
	fputs(NAME " 2", stdout);
	putchar('\n');
	puts(NAME " 3");
	*descriptor = fileno(stdout);
	return fflush(stdout);
}

static void *chatter(void *unused) {
	for (int i = 0; i < 500; i++) fprintf(stdout, "%s thread\n", NAME);
	return NULL;
}

int speak_from_thread(int *unused) {
	pthread_t thread;
	return pthread_create(&thread, NULL, chatter, NULL) || pthread_join(thread, NULL);
}
