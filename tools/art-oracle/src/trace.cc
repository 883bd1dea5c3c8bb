// The native methods of a class `Trace`, through which a test program prints what it computes, and what a debugger
// would show of its variables. Printing in Java would cost the interpreter more than the program does.
//
// Each call prints one word and a space. `Trace.locals()` prints `{name=value,...}` for the frame that called it: ART
// reads the method's table of locals, and the values come from the interpreter's registers.

#include <jni.h>

#include <cinttypes>
#include <cstdio>
#include <string>

#include "art_method-inl.h"
#include "dex/code_item_accessors-inl.h"
#include "interpreter/shadow_frame.h"
#include "mirror/class-inl.h"
#include "scoped_thread_state_change-inl.h"
#include "stack.h"

namespace {

using namespace art;

void PrintClassOf(ObjPtr<mirror::Object> object) {
  std::string storage;
  fputs(object == nullptr ? "null" : object->GetClass()->GetDescriptor(&storage), stdout);
}

void PrintLocal(ShadowFrame* frame, const DexFile::LocalInfo& local) {
  printf("%s=", local.name_);
  switch (local.descriptor_[0]) {
    case 'L':
    case '[':
      // This gives null for a register that holds no reference, so a wrong table cannot crash the run.
      PrintClassOf(frame->GetVRegReference(local.reg_));
      break;
    case 'J':
    case 'D':
      printf("%" PRId64, frame->GetVRegLong(local.reg_));
      break;
    default:
      printf("%d", frame->GetVReg(local.reg_));
  }
  putchar(',');
}

void PrintLocals(ShadowFrame* frame) {
  ArtMethod* method = frame->GetMethod();
  uint32_t pc = frame->GetDexPC();
  auto print_if_in_scope = [&](const DexFile::LocalInfo& local) {
    if (local.name_ != nullptr && local.start_address_ <= pc && pc < local.end_address_) PrintLocal(frame, local);
  };
  CodeItemDebugInfoAccessor code(method->DexInstructionDebugInfo());
  code.DecodeDebugLocalInfo(method->IsStatic(), method->GetDexMethodIndex(), print_if_in_scope);
}

}  // namespace

extern "C" {

JNIEXPORT void Java_Trace_number(JNIEnv*, jclass, jint value) {
  printf("%d ", value);
}

JNIEXPORT void Java_Trace_wide(JNIEnv*, jclass, jlong value) {
  printf("%" PRId64 "L ", value);
}

JNIEXPORT void Java_Trace_object(JNIEnv* env, jclass, jobject object) {
  ScopedObjectAccess soa(env);
  PrintClassOf(soa.Decode<mirror::Object>(object));
  putchar(' ');
}

// A compiled frame has no registers to read, so its list is empty.
JNIEXPORT void Java_Trace_locals(JNIEnv* env, jclass) {
  ScopedObjectAccess soa(env);
  auto print_first_java_frame = [](const StackVisitor* visitor) {
    ArtMethod* method = visitor->GetMethod();
    if (method == nullptr || method->IsRuntimeMethod() || method->IsNative()) return true;
    if (visitor->IsShadowFrame()) PrintLocals(visitor->GetCurrentShadowFrame());
    return false;
  };
  putchar('{');
  StackVisitor::WalkStack(print_first_java_frame, soa.Self(), nullptr, StackVisitor::StackWalkKind::kSkipInlinedFrames);
  fputs("} ", stdout);
}

JNIEXPORT void Java_Trace_endLine(JNIEnv*, jclass) {
  putchar('\n');
  fflush(stdout);
}

}  // extern "C"
