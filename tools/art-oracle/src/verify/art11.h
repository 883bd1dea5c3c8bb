// The part of main.cc that is particular to ART 11.

#include <regex>
#include <set>

#include "class_linker-inl.h"
#include "well_known_classes.h"

namespace {

// From a target of 30 on, returning a class that does not load is a type mismatch. A device then throws VerifyError.
// In dex2oat's mode that would fail code which a device never sees, such as the handler of a missing class.
uint32_t DefaultTargetSdk(bool at_run_time) {
  return at_run_time ? 30 : 29;
}

// ART describes lock failures only in its log. These are the ones of the method being verified.
std::vector<std::string> lock_messages;

// Whether a message of ART's log is dealt with here.
bool TakeMessage(const char* file, const std::string& message) {
  if (Contains(file, "register_line")) {
    // It ends with the name of the method.
    lock_messages.push_back(message.substr(0, std::min(message.find(" while verifying "), message.find(" in "))));
    return true;
  }
  // In the strict pass of Judge, ART reports this as fatal and then carries on correctly.
  return Contains(message, "Pending hard failure, but last failure not hard");
}

// Keeps the messages of the last method that had no hard failure.
struct Callbacks final : CompilerCallbacks, VerifierCallback {
  Callbacks() : CompilerCallbacks(CallbackMode::kCompileBootImage) {}

  void MethodVerified(MethodVerifier* verifier) override {
    for (std::ostringstream* message : verifier->failure_messages_) messages.push_back(message->str());
  }
  void ClassRejected(ClassReference) override {}
  VerifierDeps* GetVerifierDeps() const override { return nullptr; }
  void SetDontCompile(ArtMethod*, bool) override {}
  void SetMustCountLocks(ArtMethod*, bool) override {}

  std::vector<std::string> messages;
} callbacks;

bool OpenDexFiles(const std::string& path, std::string* error, std::vector<std::unique_ptr<const DexFile>>* files) {
  return ArtDexFileLoader().Open(path.c_str(), path, /*verify=*/true, /*verify_checksum=*/true, error, files);
}

void InitialiseRootClasses(Runtime* runtime, Thread* self) {
  runtime->RunRootClinits(self);
  self->TransitionFromRunnableToSuspended(kNative);
  WellKnownClasses::Init(self->GetJniEnv());
  gLogVerbosity.verifier = true;  // For the messages that TakeMessage picks out.
}

// Messages start with the method in Java notation, once or twice.
std::string WithoutMethod(const Subject& subject, const std::string& message) {
  std::string prefix = subject.dex.PrettyMethod(subject.method.GetIndex()) + ": ";
  size_t at = message.find(prefix);
  return at == std::string::npos ? message : message.substr(at + prefix.size());
}

// The messages lose their addresses and register numbers, so that the line survives a correct rewrite.
Finding SoftFinding(const Subject& subject, uint32_t failure_types) {
  static const std::regex position(R"(^\[0x[0-9A-F]+\] | v[0-9]+\b)");
  bool unresolved = (failure_types & (VERIFY_ERROR_NO_CLASS | VERIFY_ERROR_NO_FIELD | VERIFY_ERROR_NO_METHOD)) != 0;
  std::set<std::string> messages;
  for (const std::string& message : callbacks.messages) {
    unresolved |= Contains(message, "Unresolved");
    messages.insert(android::base::Trim(std::regex_replace(WithoutMethod(subject, message), position, "")));
  }
  return {unresolved ? "UNRESOLVED" : "SOFT", android::base::Join(messages, " | ")};
}

Finding Judge(const Subject& subject) {
  const ClassAccessor::Method& method = subject.method;
  ArtMethod* resolved = subject.linker->ResolveMethod<ClassLinker::ResolveMode::kNoChecks>(
      method.GetIndex(), subject.dex_cache, subject.loader, /*referrer=*/nullptr,
      method.GetInvokeType(subject.class_def.access_flags_));
  subject.self->ClearException();

  std::string error;
  auto verify = [&](bool allow_soft_failures) {
    return MethodVerifier::VerifyMethod(
        subject.self, subject.linker, Runtime::Current()->GetArenaPool(), method.GetIndex(), &subject.dex,
        subject.dex_cache, subject.loader, subject.class_def, method.GetCodeItem(), resolved, method.GetAccessFlags(),
        &callbacks, &callbacks, allow_soft_failures, HardFailLogMode::kLogNone, /*need_precise_constants=*/false,
        subject.target_sdk, /*aot_mode=*/!subject.at_run_time, &error);
  };
  callbacks.messages.clear();
  lock_messages.clear();
  // These are the arguments that ClassLinker::VerifyClass passes, in dex2oat and on a device.
  MethodVerifier::FailureData result = verify(/*allow_soft_failures=*/!subject.at_run_time);
  if (result.kind == FailureKind::kNoFailure) return {};
  bool hard = result.kind == FailureKind::kHardFailure;

  // dex2oat lets a mismatch of two resolved reference types pass, but the device verifies such a
  // class again without soft failures and throws VerifyError. The strict pass finds those. It
  // also stops at a constructor's early store to `this`, if the class itself does not load.
  if (!hard && (result.types & VERIFY_ERROR_BAD_CLASS_SOFT) != 0) {
    hard = verify(/*allow_soft_failures=*/false).kind == FailureKind::kHardFailure &&
           !(resolved == nullptr && Contains(error, "Might be accessing a superclass instance field"));
  }

  if (hard) return {"HARD", WithoutMethod(subject, error)};
  if ((result.types & VERIFY_ERROR_LOCKING) != 0) {
    return {"LOCK", lock_messages.empty() ? "lock verification failed" : lock_messages[0]};
  }
  return SoftFinding(subject, result.types);
}

}  // namespace
