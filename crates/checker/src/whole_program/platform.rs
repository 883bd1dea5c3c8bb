//! What the name of a platform class tells when no classpath defines it.

use hashbrown::HashSet;
use std::sync::LazyLock;

/// What apps commonly extend or implement of Android, all from API 14 or earlier. Each lies under `android/`.
const OLD_SUPERTYPES: &str = "animation/Animator$AnimatorListener animation/AnimatorListenerAdapter \
    animation/ValueAnimator$AnimatorUpdateListener app/Activity app/Application app/Dialog app/DialogFragment \
    app/Fragment app/IntentService app/ListActivity app/ListFragment app/Service content/BroadcastReceiver \
    content/ComponentCallbacks content/ContentProvider content/ContextWrapper content/DialogInterface \
    content/DialogInterface$OnCancelListener content/DialogInterface$OnClickListener \
    content/DialogInterface$OnDismissListener content/ServiceConnection database/ContentObserver \
    database/DataSetObserver database/sqlite/SQLiteOpenHelper graphics/drawable/Drawable \
    graphics/drawable/Drawable$Callback os/AsyncTask os/Binder os/Handler os/Handler$Callback os/IInterface \
    os/Parcelable os/Parcelable$Creator preference/PreferenceActivity text/TextWatcher view/Menu view/MenuItem \
    view/View view/View$BaseSavedState view/View$OnClickListener view/View$OnCreateContextMenuListener \
    view/View$OnFocusChangeListener view/View$OnKeyListener view/View$OnLongClickListener view/View$OnTouchListener \
    view/ViewGroup view/ViewGroup$LayoutParams view/ViewGroup$MarginLayoutParams \
    view/ViewTreeObserver$OnGlobalLayoutListener view/ViewTreeObserver$OnPreDrawListener view/animation/Animation \
    view/animation/Animation$AnimationListener webkit/WebViewClient widget/AdapterView$OnItemClickListener \
    widget/AdapterView$OnItemSelectedListener widget/ArrayAdapter widget/BaseAdapter widget/FrameLayout \
    widget/ImageView widget/LinearLayout widget/ListView widget/RelativeLayout widget/TextView";
const CORE_PACKAGES: [&[u8]; 4] = [b"Ljava/io/", b"Ljava/lang/", b"Ljava/net/", b"Ljava/util/"];
/// How the names of Android's own throwables end.
const THROWABLE_NAMES: [&[u8]; 3] = [b"Exception;", b"Error;", b"Violation;"];

/// Whether a device may be expected to have the class.
pub(super) fn is_usual(descriptor: &[u8]) -> bool {
    static OLD: LazyLock<HashSet<&[u8]>> =
        LazyLock::new(|| OLD_SUPERTYPES.split(' ').map(str::as_bytes).collect());
    match descriptor
        .strip_prefix(b"Landroid/")
        .and_then(|name| name.strip_suffix(b";"))
    {
        Some(name) => OLD.contains(name),
        None => {
            CORE_PACKAGES
                .iter()
                .any(|package| descriptor.starts_with(package))
                && !descriptor.starts_with(b"Ljava/util/function/")
        }
    }
}

/// Whether the class or interface certainly does not implement `Serializable`.
pub(super) fn is_never_serialisable(descriptor: &[u8], is_interface: bool) -> bool {
    match descriptor {
        b"Ljava/lang/Object;" | b"Ljava/lang/Thread;" | b"Ljava/io/Closeable;" => true,
        _ if descriptor.starts_with(b"Ljava/lang/") || descriptor.starts_with(b"Ljava/util/") => {
            is_interface
        }
        _ if descriptor.starts_with(b"Landroid/icu/") => false,
        _ => {
            descriptor.starts_with(b"Landroid/")
                && !THROWABLE_NAMES.iter().any(|end| descriptor.ends_with(end))
        }
    }
}
