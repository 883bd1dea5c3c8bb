// The part of main.cc that is particular to ART 14. It keeps no message of a soft failure, so only the kinds are given.

namespace {

// From a target of 32 on, a device too checks the code that follows a missing class.
uint32_t DefaultTargetSdk(bool) {
  return 34;
}

constexpr std::pair<uint32_t, const char*> kSoftKinds[] = {
    {VERIFY_ERROR_NO_CLASS, "no-class"},           {VERIFY_ERROR_UNRESOLVED_TYPE_CHECK, "unresolved-type-check"},
    {VERIFY_ERROR_NO_METHOD, "no-method"},         {VERIFY_ERROR_ACCESS_CLASS, "access-class"},
    {VERIFY_ERROR_ACCESS_FIELD, "access-field"},   {VERIFY_ERROR_ACCESS_METHOD, "access-method"},
    {VERIFY_ERROR_CLASS_CHANGE, "class-change"},   {VERIFY_ERROR_INSTANTIATION, "instantiation"},
    {VERIFY_ERROR_LOCKING, "locking"},             {VERIFY_ERROR_RUNTIME_THROW, "runtime-throw"},
};

bool TakeMessage(const char*, const std::string&) {
  return false;
}

struct Callbacks final : CompilerCallbacks {
  Callbacks() : CompilerCallbacks(CallbackMode::kCompileBootImage) {}
  void AddUncompilableMethod(MethodReference) override {}
  void AddUncompilableClass(ClassReference) override {}
  void ClassRejected(ClassReference) override {}
  VerifierDeps* GetVerifierDeps() const override { return nullptr; }
} callbacks;

bool OpenDexFiles(const std::string& path, std::string* error, std::vector<std::unique_ptr<const DexFile>>* files) {
  return ArtDexFileLoader(path).Open(/*verify=*/true, /*verify_checksum=*/true, error, files);
}

void InitialiseRootClasses(Runtime* runtime, Thread* self) {
  runtime->GetClassLinker()->RunEarlyRootClinits(self);
  runtime->RunRootClinits(self);
  self->TransitionFromRunnableToSuspended(ThreadState::kNative);
}

Finding Judge(const Subject& subject) {
  const ClassAccessor::Method& method = subject.method;
  std::string error;
  MethodVerifier::FailureData result = MethodVerifier::VerifyMethod(
      subject.self, subject.linker, Runtime::Current()->GetArenaPool(), /*verifier_deps=*/nullptr, method.GetIndex(),
      &subject.dex, subject.dex_cache, subject.loader, subject.class_def, method.GetCodeItem(), method.GetAccessFlags(),
      HardFailLogMode::kLogNone, subject.target_sdk, /*aot_mode=*/!subject.at_run_time, &error);
  if (result.kind == FailureKind::kNoFailure) return {};
  if (result.kind == FailureKind::kHardFailure) return {"HARD", error.substr(std::min(error.find("[0x"), error.size()))};

  std::vector<std::string> kinds;
  for (auto [bit, text] : kSoftKinds) {
    if ((result.types & bit) != 0) kinds.push_back(text);
  }
  std::string message = android::base::Join(kinds, " | ");
  if ((result.types & VERIFY_ERROR_LOCKING) != 0) return {"LOCK", message};
  uint32_t missing = VERIFY_ERROR_NO_CLASS | VERIFY_ERROR_UNRESOLVED_TYPE_CHECK | VERIFY_ERROR_NO_METHOD;
  return {(result.types & missing) != 0 ? "UNRESOLVED" : "SOFT", message};
}

}  // namespace
