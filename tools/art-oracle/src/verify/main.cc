// Runs ART's method verifier over every method of DEX, JAR and APK files. See README.md.
//
// The runtime is created the way dex2oat creates it: no boot image, never started. What differs between the versions
// of ART is in art11.h and art14.h. Built with -fno-access-control, because the per-method entry point is private.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include <android-base/logging.h>
#include <android-base/parseint.h>
#include <android-base/strings.h>

#include "base/callee_save_type.h"
#include "class_linker.h"
#include "compiler_callbacks.h"
#include "dex/art_dex_file_loader.h"
#include "dex/class_accessor-inl.h"
#include "handle_scope-inl.h"
#include "interpreter/unstarted_runtime.h"
#include "mirror/class-inl.h"
#include "mirror/class_loader.h"
#include "mirror/dex_cache.h"
#include "runtime.h"
#include "scoped_thread_state_change-inl.h"
#include "verifier/method_verifier.h"

using namespace art;
using namespace art::verifier;

// A method to verify, and how.
struct Subject {
  Thread* self;
  ClassLinker* linker;
  const DexFile& dex;
  Handle<mirror::DexCache> dex_cache;
  Handle<mirror::ClassLoader> loader;
  const dex::ClassDef& class_def;
  const ClassAccessor::Method& method;
  bool at_run_time;
  uint32_t target_sdk;
};

// One line of the output. The kind is null if the method is faultless.
struct Finding {
  const char* kind = nullptr;
  std::string message;
};

static bool Contains(const std::string& text, const char* part) {
  return text.find(part) != std::string::npos;
}

// Each of these defines DefaultTargetSdk, callbacks, TakeMessage, OpenDexFiles, InitialiseRootClasses and Judge.
#if VERSION == 11
#include "art11.h"
#else
#include "art14.h"
#endif

namespace {

struct Options {
  bool list_soft = false;
  bool fail_on_lock = false;
  bool at_run_time = false;
  uint32_t target_sdk = 0;
  std::vector<std::string> files;
  std::vector<std::string> class_path;
} options;

std::vector<std::string> lines;
std::map<std::string, size_t> counts;
std::string current_work = "start-up";

// ART only logs that it cannot open classes2.dex or a later one, and goes on without it.
std::string secondary_dex_error;

void Log(android::base::LogId, android::base::LogSeverity severity, const char*, const char* file, unsigned line,
         const char* message) {
  if (TakeMessage(file, message)) return;
  if (Contains(message, "Zip open failed")) {
    secondary_dex_error = message;
  } else if (severity >= android::base::FATAL_WITHOUT_ABORT) {
    fprintf(stderr, "art-verify: %s:%u: %s\n", file, line, message);
  }
}

void Abort(const char* message) {
  if (TakeMessage("", message)) return;
  fprintf(stderr, "art-verify: ART gave up on %s\n", current_work.c_str());
  _exit(2);
}

void Report(const std::string& kind, const std::string& file, const std::string& what, std::string message) {
  counts[kind]++;
  if (!options.list_soft && (kind == "SOFT" || kind == "UNRESOLVED")) return;
  std::replace(message.begin(), message.end(), '\n', ' ');
  lines.push_back(kind + "\t" + file + "\t" + what + "\t" + android::base::Trim(message));
}

// Opens all the DEX files in `path`, with the checksum and structure checks. They are never freed.
bool Open(const std::string& path, std::vector<const DexFile*>* result, std::string* error) {
  std::vector<std::unique_ptr<const DexFile>> files;
  secondary_dex_error.clear();
  if (!OpenDexFiles(path, error, &files)) return false;
  if (!secondary_dex_error.empty()) {
    *error = secondary_dex_error;
    return false;
  }
  for (auto& file : files) result->push_back(file.release());
  return true;
}

void VerifyDex(const std::string& path, const DexFile& dex, Handle<mirror::ClassLoader> loader) {
  counts["dex"]++;
  Thread* self = Thread::Current();
  ClassLinker* linker = Runtime::Current()->GetClassLinker();
  StackHandleScope<1> handles(self);
  Handle<mirror::DexCache> dex_cache = handles.NewHandle(linker->RegisterDexFile(dex, loader.Get()));
  for (ClassAccessor accessor : dex.GetClasses()) {
    counts["classes"]++;
    current_work = path + " " + accessor.GetDescriptor();
    ObjPtr<mirror::Class> klass = linker->FindClass(self, accessor.GetDescriptor(), loader);
    self->ClearException();
    if (klass == nullptr || &klass->GetDexFile() != &dex) {
      counts[klass == nullptr ? "unloadable" : "shadowed"]++;
      // A device verifies only the classes that it loads. dex2oat verifies these all the same.
      if (options.at_run_time) continue;
    }
    for (const ClassAccessor::Method& method : accessor.GetMethods()) {
      counts["methods"] += method.GetCodeItem() != nullptr;
      Finding finding = Judge(
          {self, linker, dex, dex_cache, loader, accessor.GetClassDef(), method, options.at_run_time, options.target_sdk});
      self->AllowThreadSuspension();
      if (finding.kind == nullptr) continue;
      const dex::MethodId& id = dex.GetMethodId(method.GetIndex());
      std::string name = std::string(dex.GetMethodDeclaringClassDescriptor(id)) + "->" + dex.GetMethodName(id) +
                         dex.GetMethodSignature(id).ToString();
      Report(finding.kind, path, name, finding.message);
    }
  }
}

// Each file gets a class loader of its own, in which it comes before the class path.
void VerifyFile(const std::string& path) {
  counts["files"]++;
  current_work = path;
  std::string error;
  std::vector<const DexFile*> own;
  if (!Open(path, &own, &error)) return Report("REJECTED", path, "-", error);
  std::vector<const DexFile*> all = own;
  for (const std::string& entry : options.class_path) {
    if (!Open(entry, &all, &error)) LOG(FATAL) << "class path: " << error;
  }

  ScopedObjectAccess soa(Thread::Current());
  jobject global = Runtime::Current()->GetClassLinker()->CreatePathClassLoader(soa.Self(), all);
  StackHandleScope<1> handles(soa.Self());
  Handle<mirror::ClassLoader> loader = handles.NewHandle(soa.Decode<mirror::ClassLoader>(global));
  for (const DexFile* dex : own) VerifyDex(path, *dex, loader);
}

void CreateRuntime(const std::string& boot_class_path) {
  RuntimeOptions runtime_options = {
      {"-Xbootclasspath:" + boot_class_path, nullptr},
      {"compilercallbacks", static_cast<CompilerCallbacks*>(&callbacks)},
      {"imageinstructionset", "x86_64"},
      {"-Xnoimage-dex2oat", nullptr},
      {"-Xno-sig-chain", nullptr},
      {"-Xms64m", nullptr},
      {"-Xmx256m", nullptr},  // A larger heap can fill the range that MAP_32BIT allocates from.
  };
  if (!Runtime::Create(runtime_options, /*ignore_unrecognized=*/false)) LOG(FATAL) << "cannot create the runtime";
  android::base::SetLogger(Log);
  android::base::SetAborter(Abort);
  android::base::SetMinimumLogSeverity(android::base::INFO);

  Runtime* runtime = Runtime::Current();
  runtime->SetInstructionSet(kRuntimeISA);
  for (uint32_t i = 0; i < static_cast<uint32_t>(CalleeSaveType::kLastCalleeSaveType); i++) {
    if (!runtime->HasCalleeSaveMethod(CalleeSaveType(i))) {
      runtime->SetCalleeSaveMethod(runtime->CreateCalleeSaveMethod(), CalleeSaveType(i));
    }
  }
  interpreter::UnstartedRuntime::Initialize();
  InitialiseRootClasses(runtime, Thread::Current());
}

[[noreturn]] void Usage() {
  fputs("usage: art-verify [--art 11|14] [--run-time] [--target-sdk N] [--soft] [--fail-on-lock]\n"
        "                  [--classpath FILE[:FILE...]] FILE...\n", stderr);
  _exit(2);
}

void ParseOptions(const std::vector<std::string>& words) {
  for (size_t i = 0; i < words.size(); i++) {
    bool has_value = i + 1 < words.size();
    if (words[i] == "--soft") {
      options.list_soft = true;
    } else if (words[i] == "--fail-on-lock") {
      options.fail_on_lock = true;
    } else if (words[i] == "--run-time") {
      options.at_run_time = true;
    } else if (words[i] == "--target-sdk" && has_value) {
      if (!android::base::ParseUint(words[++i], &options.target_sdk)) Usage();
    } else if (words[i] == "--classpath" && has_value) {
      for (const std::string& entry : android::base::Split(words[++i], ":")) options.class_path.push_back(entry);
    } else if (android::base::StartsWith(words[i], "-")) {
      Usage();
    } else {
      options.files.push_back(words[i]);
    }
  }
  if (options.files.empty()) Usage();
  if (options.target_sdk == 0) options.target_sdk = DefaultTargetSdk(options.at_run_time);
}

}  // namespace

// The wrapper script passes the boot class path and the framework stubs before the user's arguments.
int main(int argc, char** argv) {
  ParseOptions({argv + 3, argv + argc});
  options.class_path.push_back(argv[2]);
  CreateRuntime(argv[1]);
  for (const std::string& file : options.files) VerifyFile(file);

  std::sort(lines.begin(), lines.end());
  for (const std::string& line : lines) puts(line.c_str());
  printf("SUMMARY files=%zu dex=%zu classes=%zu methods=%zu rejected=%zu hard=%zu lock=%zu unresolved=%zu "
         "soft=%zu unloadable-classes=%zu shadowed-classes=%zu\n",
         counts["files"], counts["dex"], counts["classes"], counts["methods"], counts["REJECTED"], counts["HARD"],
         counts["LOCK"], counts["UNRESOLVED"], counts["SOFT"], counts["unloadable"], counts["shadowed"]);
  if (fflush(stdout) != 0) _exit(2);
  _exit(counts["REJECTED"] > 0 || counts["HARD"] > 0 || (options.fail_on_lock && counts["LOCK"] > 0));
}
