//! All of this crate's `unsafe` calls. References are owned, are released once by `CFType`, and
//! cannot leave their thread.

#![allow(unsafe_code)]

use std::{
    ffi::{OsStr, c_int},
    hash::{Hash, Hasher},
    os::unix::ffi::OsStrExt,
    path::PathBuf,
    ptr,
};

use accessibility_sys as ax;
use core_foundation::{
    array::CFArray,
    attributed_string::{CFAttributedString, CFAttributedStringGetString},
    base::{CFHash, CFRange, CFType, CFTypeRef, TCFType},
    boolean::CFBoolean,
    dictionary::CFDictionary,
    number::CFNumber,
    string::{CFString, CFStringGetCharacters},
    url::CFURL,
};

use crate::system::{AxError, MAX_NODES, MAX_TEXT, Setting, Value};

const TIMEOUT_SECONDS: f32 = 2.0;
const MAX_PROCESSES: usize = 32_768;

/// An `AXUIElement`, compared with `CFEqual`.
#[derive(Clone, PartialEq)]
pub struct Element(CFType);

impl Eq for Element {}

impl Hash for Element {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // SAFETY: the reference is live.
        unsafe { CFHash(self.0.as_CFTypeRef()) }.hash(state);
    }
}

fn checked(code: ax::AXError) -> Result<(), AxError> {
    if code == 0 {
        Ok(())
    } else {
        Err(AxError(code))
    }
}

/// # Safety
/// `created` is null, or the result of a Create or Copy call that nothing else releases.
unsafe fn owned(created: CFTypeRef) -> Option<CFType> {
    // SAFETY: it is not null, and the caller hands over its one reference.
    (!created.is_null()).then(|| unsafe { CFType::wrap_under_create_rule(created) })
}

/// # Safety
/// `borrowed` is null, or lives until this returns.
unsafe fn retained(borrowed: CFTypeRef) -> Option<CFType> {
    // SAFETY: it is not null, and is retained while it still lives.
    (!borrowed.is_null()).then(|| unsafe { CFType::wrap_under_get_rule(borrowed) })
}

/// Copies a string through UTF-16, because `to_string` panics on the lone surrogate that a
/// streaming reply can end with.
fn text(string: &CFString) -> Value<Element> {
    let length = string.char_len();
    let Some(count) = usize::try_from(length)
        .ok()
        .filter(|count| *count <= MAX_TEXT)
    else {
        return Value::TooLarge;
    };
    let mut units = vec![0_u16; count];
    let whole = CFRange::init(0, length);
    // SAFETY: the range is the whole string, and the buffer has room for it.
    unsafe { CFStringGetCharacters(string.as_concrete_TypeRef(), whole, units.as_mut_ptr()) };
    Value::Text(String::from_utf16_lossy(&units))
}

/// Unpacks `boxed`, which must be an `AXValue`.
fn unboxed(boxed: &CFType) -> Value<Element> {
    let raw: ax::AXValueRef = boxed.as_CFTypeRef().cast_mut().cast();
    let (mut code, mut point) = (0_i32, [0_f64; 2]);
    // SAFETY: its type was checked. Each call writes only if the value is of the type that is
    // named, and the buffers are laid out as an `AXError` and a `CGPoint`.
    unsafe {
        if ax::AXValueGetValue(raw, ax::kAXValueTypeAXError, (&raw mut code).cast()) {
            Value::Failed(AxError(code))
        } else if ax::AXValueGetValue(raw, ax::kAXValueTypeCGPoint, (&raw mut point).cast()) {
            Value::Number(point[0] as i64)
        } else {
            Value::Absent
        }
    }
}

/// Converts a Core Foundation value, checking its type before every cast. `lists` is how many
/// levels of nested arrays to convert.
fn convert(value: Option<CFType>, lists: u8) -> Value<Element> {
    let Some(value) = value else {
        return Value::Absent;
    };
    // SAFETY: neither takes an argument.
    let (element, boxed) = unsafe { (ax::AXUIElementGetTypeID(), ax::AXValueGetTypeID()) };
    if value.type_of() == element {
        Value::Element(Element(value))
    } else if value.type_of() == boxed {
        unboxed(&value)
    } else if let Some(string) = value.downcast::<CFString>() {
        text(&string)
    } else if let Some(flag) = value.downcast::<CFBoolean>() {
        Value::Number(bool::from(flag).into())
    } else if let Some(number) = value.downcast::<CFNumber>() {
        number.to_i64().map_or(Value::Absent, Value::Number)
    } else if let Some(url) = value.downcast::<CFURL>() {
        text(&url.get_string())
    } else if let Some(styled) = value.downcast::<CFAttributedString>() {
        // SAFETY: the string is borrowed from `styled`, which is live.
        let plain =
            unsafe { retained(CFAttributedStringGetString(styled.as_concrete_TypeRef()).cast()) };
        convert(plain, 0)
    } else if let Some(array) = value.downcast::<CFArray>().filter(|_| lists > 0) {
        if array.len().unsigned_abs() > MAX_NODES {
            return Value::TooLarge;
        }
        // SAFETY: the items are borrowed from `array`, which is live.
        let keep = |item| convert(unsafe { retained(item) }, lists - 1);
        Value::List(array.get_all_values().into_iter().map(keep).collect())
    } else {
        Value::Absent
    }
}

impl Element {
    fn raw(&self) -> ax::AXUIElementRef {
        self.0.as_CFTypeRef().cast_mut().cast()
    }

    /// The system-wide element. This also sets its timeout, which applies to every call of the
    /// process.
    pub fn system_wide() -> Option<Self> {
        // SAFETY: a Create call.
        let element = Self(unsafe { owned(ax::AXUIElementCreateSystemWide().cast()) }?);
        // SAFETY: the element is live.
        unsafe { ax::AXUIElementSetMessagingTimeout(element.raw(), TIMEOUT_SECONDS) };
        Some(element)
    }

    pub fn application(pid: i32) -> Option<Self> {
        // SAFETY: a Create call, which takes any number.
        unsafe { owned(ax::AXUIElementCreateApplication(pid).cast()) }.map(Self)
    }

    pub fn pid(&self) -> Option<i32> {
        let mut pid = 0;
        // SAFETY: the element is live, and `pid` can be written.
        checked(unsafe { ax::AXUIElementGetPid(self.raw(), &raw mut pid) }).ok()?;
        Some(pid)
    }

    pub fn read(&self, names: &[&'static str]) -> Result<Vec<Value<Self>>, AxError> {
        let names: Vec<_> = names
            .iter()
            .map(|name| CFString::from_static_string(name))
            .collect();
        let names = CFArray::from_CFTypes(&names);
        let mut slots = ptr::null();
        // SAFETY: both references are live. A Copy call, whose out-pointer starts null and is
        // taken only after success. Options of 0 give a slot for each name.
        let slots = unsafe {
            let names = names.as_concrete_TypeRef();
            checked(ax::AXUIElementCopyMultipleAttributeValues(
                self.raw(),
                names,
                0,
                &raw mut slots,
            ))?;
            owned(slots.cast())
        };
        Ok(convert(slots, 2).items())
    }

    pub fn actions(&self) -> Result<Vec<String>, AxError> {
        let mut names = ptr::null();
        // SAFETY: as in `read`.
        let names = unsafe {
            checked(ax::AXUIElementCopyActionNames(self.raw(), &raw mut names))?;
            owned(names.cast())
        };
        Ok(convert(names, 1)
            .items()
            .into_iter()
            .map(Value::text)
            .collect())
    }

    pub fn set(&self, name: &'static str, to: &Setting) -> Result<(), AxError> {
        let name = CFString::from_static_string(name);
        let value = match to {
            Setting::On => CFBoolean::true_value().into_CFType(),
            Setting::Text(text) => CFString::new(text).into_CFType(),
        };
        // SAFETY: all three references outlive the call, which takes over none of them.
        checked(unsafe {
            ax::AXUIElementSetAttributeValue(
                self.raw(),
                name.as_concrete_TypeRef(),
                value.as_CFTypeRef(),
            )
        })
    }

    /// Reads an attribute that is a `CGPoint` or `CGSize`.
    fn pair(&self, name: &'static str, kind: ax::AXValueType) -> Option<[f64; 2]> {
        let name = CFString::from_static_string(name);
        let (mut boxed, mut pair) = (ptr::null(), [0_f64; 2]);
        // SAFETY: a Copy call, as in `read`. The type is checked before the cast, and the buffer
        // is laid out as either of the two kinds.
        unsafe {
            let name = name.as_concrete_TypeRef();
            checked(ax::AXUIElementCopyAttributeValue(
                self.raw(),
                name,
                &raw mut boxed,
            ))
            .ok()?;
            let boxed = owned(boxed).filter(|boxed| boxed.type_of() == ax::AXValueGetTypeID())?;
            let raw = boxed.as_CFTypeRef().cast_mut().cast();
            ax::AXValueGetValue(raw, kind, (&raw mut pair).cast()).then_some(pair)
        }
    }

    /// Left, top, width and height, in points.
    pub fn frame(&self) -> Option<[f64; 4]> {
        let [x, y] = self.pair(ax::kAXPositionAttribute, ax::kAXValueTypeCGPoint)?;
        let [width, height] = self.pair(ax::kAXSizeAttribute, ax::kAXValueTypeCGSize)?;
        Some([x, y, width, height])
    }

    /// The element that a click at this screen position would reach.
    pub fn at(&self, x: f32, y: f32) -> Option<Self> {
        let mut found = ptr::null_mut();
        // SAFETY: a Copy call, as in `read`.
        unsafe {
            checked(ax::AXUIElementCopyElementAtPosition(
                self.raw(),
                x,
                y,
                &raw mut found,
            ))
            .ok()?;
            owned(found.cast_const().cast()).map(Self)
        }
    }

    pub fn press(&self) -> Result<(), AxError> {
        self.perform(ax::kAXPressAction)
    }

    pub fn perform(&self, action: &'static str) -> Result<(), AxError> {
        let action = CFString::from_static_string(action);
        // SAFETY: both references outlive the call.
        checked(unsafe { ax::AXUIElementPerformAction(self.raw(), action.as_concrete_TypeRef()) })
    }
}

pub fn is_trusted(prompt: bool) -> bool {
    // SAFETY: a constant of the framework, which is never null and lives as long as the process.
    let key = unsafe { CFString::wrap_under_get_rule(ax::kAXTrustedCheckOptionPrompt) };
    let options = CFDictionary::from_CFType_pairs(&[(key, CFBoolean::from(prompt))]);
    // SAFETY: the dictionary outlives the call.
    unsafe { ax::AXIsProcessTrustedWithOptions(options.as_concrete_TypeRef()) }
}

pub fn may_record_screen() -> bool {
    #[link(name = "CoreGraphics", kind = "framework")]
    unsafe extern "C" {
        fn CGPreflightScreenCaptureAccess() -> bool;
    }
    // SAFETY: it takes no argument, and shows no prompt.
    unsafe { CGPreflightScreenCaptureAccess() }
}

pub fn screen_is_locked() -> bool {
    #[link(name = "CoreGraphics", kind = "framework")]
    unsafe extern "C" {
        fn CGSessionCopyCurrentDictionary() -> CFTypeRef;
    }
    // SAFETY: a Copy call with no argument. It gives null outside a desktop session.
    let session = unsafe { owned(CGSessionCopyCurrentDictionary()) };
    let Some(session) = session.and_then(|session| session.downcast::<CFDictionary>()) else {
        return false;
    };
    let key = CFString::from_static_string("CGSSessionScreenIsLocked");
    session.find(key.as_CFTypeRef()).is_some_and(|value| {
        // SAFETY: the dictionary holds the value, and outlives this.
        convert(unsafe { retained(*value) }, 0).is_on()
    })
}

pub fn pids() -> Vec<i32> {
    let mut pids = vec![0_i32; MAX_PROCESSES];
    let bytes = size_of_val(pids.as_slice()) as c_int;
    // SAFETY: the buffer has that many bytes. The result counts pids, not bytes.
    let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), bytes) };
    pids.truncate(usize::try_from(count).unwrap_or(0));
    pids
}

pub fn program_of(pid: i32) -> Option<PathBuf> {
    let mut path = [0_u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the buffer has that many bytes.
    let length = unsafe { libc::proc_pidpath(pid, path.as_mut_ptr().cast(), path.len() as u32) };
    let path = path.get(..usize::try_from(length).ok()?)?;
    (!path.is_empty()).then(|| OsStr::from_bytes(path).into())
}

/// A process's parent. This uses the short info struct, which can also be read for another user's
/// process, such as `login`.
pub fn parent_of(pid: i32) -> Option<i32> {
    let size = size_of::<libc::proc_bsdshortinfo>() as c_int;
    // SAFETY: the struct is all integers, so zeroes are valid, and it has `size` bytes.
    unsafe {
        let mut info: libc::proc_bsdshortinfo = std::mem::zeroed();
        let flavor = libc::PROC_PIDT_SHORTBSDINFO;
        let written = libc::proc_pidinfo(pid, flavor, 0, (&raw mut info).cast(), size);
        (written == size).then_some(info.pbsi_ppid.cast_signed())
    }
}
