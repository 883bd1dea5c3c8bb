//! What an app does that no instruction shows, as far as the methods that it names give it away.

/// Only a table whose classes list their methods knows these.
#[derive(Debug, Clone, Copy, Default)]
pub struct Habits {
    /// Reflection or native code may call a private method.
    pub calls_by_name: bool,
    /// A reference queue or a cleaner may act when any object is no longer reachable.
    pub watches_objects: bool,
}

impl Habits {
    /// Notes that the app names the method `name` of the class with this descriptor.
    pub(crate) fn note_method(&mut self, class: &[u8], name: &[u8]) {
        match class {
            b"Ljava/lang/Class;" => self.calls_by_name |= name.starts_with(b"getDeclaredMethod"),
            b"Ljava/lang/invoke/MethodHandles$Lookup;" => self.calls_by_name = true,
            b"Ljava/lang/ref/ReferenceQueue;"
            | b"Ljava/lang/ref/Cleaner;"
            | b"Lsun/misc/Cleaner;"
            | b"Llibcore/util/NativeAllocationRegistry;" => self.watches_objects = true,
            _ => {}
        }
    }
}
