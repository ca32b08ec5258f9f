// Steers the connections that routes.c has turned inwards to one listener, whatever their address and port.
//
// A socket-lookup program does it. That needs no kernel module, and a sandbox's own firewall rules cannot flush it.

#include "addon.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

#define FIELD(name) offsetof(struct bpf_sk_lookup, name)
#define EMIT(...) (program->code[program->length++] = (struct bpf_insn){__VA_ARGS__})

/** A jump's offset until the place of the last two instructions, which end the program, is known. */
enum { TO_END = -1 };

struct program {
  struct bpf_insn code[64];
  int length;
};

static int bpf(int command, union bpf_attr *attributes) {
  return syscall(SYS_bpf, command, attributes, sizeof *attributes);
}

// Ends the program if a field of the lookup equals the words, or with BPF_JNE if it does not.
static void end_if(struct program *program, int field, int comparison, const uint32_t *words, int count) {
  EMIT(BPF_ALU | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0);
  for (int i = 0; i < count; i++) {
    EMIT(BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_6, .off = field + 4 * i);
    EMIT(BPF_ALU | BPF_XOR | BPF_K, BPF_REG_2, .imm = words[i]);
    EMIT(BPF_ALU | BPF_OR | BPF_X, BPF_REG_3, BPF_REG_2);
  }
  EMIT(BPF_JMP | comparison | BPF_K, BPF_REG_3, .off = TO_END);
}

// if (TCP && from the guest's address && not to it) assign(sockets[0]);
//
// A connection to any address of the guest's own has that address for its source, and so is left alone.
static void write_program(struct program *program, uint32_t family, const uint32_t *address, int sockets) {
  bool is_v4 = family == AF_INET;
  EMIT(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1);
  end_if(program, FIELD(protocol), BPF_JNE, &(uint32_t){IPPROTO_TCP}, 1);
  end_if(program, FIELD(family), BPF_JNE, &family, 1);
  end_if(program, is_v4 ? FIELD(remote_ip4) : FIELD(remote_ip6), BPF_JNE, address, is_v4 ? 1 : 4);
  end_if(program, is_v4 ? FIELD(local_ip4) : FIELD(local_ip6), BPF_JEQ, address, is_v4 ? 1 : 4);

  EMIT(BPF_ST | BPF_MEM | BPF_W, BPF_REG_10, .off = -4, .imm = 0);
  EMIT(BPF_LD | BPF_IMM | BPF_DW, BPF_REG_1, BPF_PSEUDO_MAP_FD, .imm = sockets);
  EMIT(0);
  EMIT(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10);
  EMIT(BPF_ALU64 | BPF_ADD | BPF_K, BPF_REG_2, .imm = -4);
  EMIT(BPF_JMP | BPF_CALL, .imm = BPF_FUNC_map_lookup_elem);
  EMIT(BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, .off = TO_END);

  EMIT(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_7, BPF_REG_0);
  EMIT(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6);
  EMIT(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_7);
  EMIT(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0);
  EMIT(BPF_JMP | BPF_CALL, .imm = BPF_FUNC_sk_assign);
  EMIT(BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_7);
  EMIT(BPF_JMP | BPF_CALL, .imm = BPF_FUNC_sk_release);

  for (int i = 0; i < program->length; i++)
    if (program->code[i].off == TO_END) program->code[i].off = program->length - i - 1;
  EMIT(BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = SK_PASS);
  EMIT(BPF_JMP | BPF_EXIT);
}

// Its sockets answer from addresses that are not the guest's, and must not keep a server from the port that was dialled.
static int open_listener(int family, const uint32_t *address) {
  struct sockaddr_in v4 = {AF_INET, .sin_addr = {address[0]}};
  struct sockaddr_in6 v6 = {AF_INET6};
  memcpy(&v6.sin6_addr, address, sizeof v6.sin6_addr);
  const int on = 1;
  int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  bool failed = fd < 0 || setsockopt(fd, SOL_IP, IP_TRANSPARENT, &on, sizeof on) ||
                setsockopt(fd, SOL_IP, IP_FREEBIND, &on, sizeof on) ||
                setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
                (family == AF_INET ? bind(fd, (void *)&v4, sizeof v4) : bind(fd, (void *)&v6, sizeof v6)) ||
                listen(fd, SOMAXCONN);
  return failed ? -1 : fd;
}

// The descriptors stay open for good: the program is attached only while they are.
FUNCTION(listen_for_routed) {
  ARGUMENTS(1);
  const char *text = to_bytes(env, args[0], NULL);
  int family = strchr(text, ':') ? AF_INET6 : AF_INET;
  uint32_t address[4] = {0};
  inet_pton(family, text, address);
  int listener = open_listener(family, address);
  if (listener < 0) return fail(env, "listen");

  // The kernel refuses attributes with stray bytes, and only a static union is sure to have none.
  static union bpf_attr map, entry, load, link;
  map.map_type = BPF_MAP_TYPE_SOCKMAP;
  map.key_size = sizeof(uint32_t);
  map.value_size = sizeof(uint64_t);
  map.max_entries = 1;
  int sockets = entry.map_fd = bpf(BPF_MAP_CREATE, &map);
  entry.key = (uintptr_t) & (uint32_t){0};
  entry.value = (uintptr_t) & (uint64_t){listener};
  if (sockets < 0 || bpf(BPF_MAP_UPDATE_ELEM, &entry)) return fail(env, "map the listener");

  struct program program = {.length = 0};
  write_program(&program, family, address, sockets);
  load.prog_type = BPF_PROG_TYPE_SK_LOOKUP;
  load.expected_attach_type = link.link_create.attach_type = BPF_SK_LOOKUP;
  load.insns = (uintptr_t)program.code;
  load.insn_cnt = program.length;
  load.license = (uintptr_t) "Apache-2.0";
  int loaded = link.link_create.prog_fd = bpf(BPF_PROG_LOAD, &load);
  if (loaded < 0) return fail(env, "load the lookup program");

  link.link_create.target_fd = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
  return bpf(BPF_LINK_CREATE, &link) < 0 ? fail(env, "attach the lookup program") : from_integer(env, listener);
}
