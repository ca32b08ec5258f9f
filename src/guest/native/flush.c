// sync(2) on the thread pool, since it can take seconds.

#include "addon.h"

struct flush {
  napi_async_work work;
  napi_deferred done;
};

static void run(napi_env env, void *data) { sync(); }

static void finish(napi_env env, napi_status status, void *data) {
  struct flush *flush = data;
  napi_value nothing;
  napi_get_undefined(env, &nothing);
  napi_resolve_deferred(env, flush->done, nothing);
  napi_delete_async_work(env, flush->work);
  free(flush);
}

FUNCTION(flush_disk) {
  struct flush *flush = malloc(sizeof *flush);
  if (!flush) return fail(env, "flush");
  napi_value promise, name;
  napi_create_promise(env, &flush->done, &promise);
  napi_create_string_utf8(env, "flush", NAPI_AUTO_LENGTH, &name);
  napi_create_async_work(env, NULL, name, run, finish, flush, &flush->work);
  napi_queue_async_work(env, flush->work);
  return promise;
}
