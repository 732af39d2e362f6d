<a:themeElements>
  <a:clrScheme name="Sika">
    <a:dk1><a:srgbClr val="@INK@"/></a:dk1>
    <a:lt1><a:srgbClr val="FFFFFF"/></a:lt1>
    <a:dk2><a:srgbClr val="@ACCENT@"/></a:dk2>
    <a:lt2><a:srgbClr val="@TINT@"/></a:lt2>
    <a:accent1><a:srgbClr val="@ACCENT@"/></a:accent1>
    <a:accent2><a:srgbClr val="E0A030"/></a:accent2>
    <a:accent3><a:srgbClr val="@MUTED@"/></a:accent3>
    <a:accent4><a:srgbClr val="2E8B83"/></a:accent4>
    <a:accent5><a:srgbClr val="B5533C"/></a:accent5>
    <a:accent6><a:srgbClr val="@RULE@"/></a:accent6>
    <a:hlink><a:srgbClr val="@ACCENT@"/></a:hlink>
    <a:folHlink><a:srgbClr val="@MUTED@"/></a:folHlink>
  </a:clrScheme>
  <a:fontScheme name="Sika">
    <a:majorFont><a:latin typeface="Arial"/><a:ea typeface="Microsoft YaHei"/><a:cs typeface=""/></a:majorFont>
    <a:minorFont><a:latin typeface="Arial"/><a:ea typeface="Microsoft YaHei"/><a:cs typeface=""/></a:minorFont>
  </a:fontScheme>
  <a:fmtScheme name="Sika">
    <a:fillStyleLst>
      <a:solidFill><a:schemeClr val="phClr"/></a:solidFill>
      <a:solidFill><a:schemeClr val="phClr"/></a:solidFill>
      <a:solidFill><a:schemeClr val="phClr"/></a:solidFill>
    </a:fillStyleLst>
    <a:lnStyleLst>
      <a:ln w="9525"><a:solidFill><a:schemeClr val="phClr"/></a:solidFill></a:ln>
      <a:ln w="9525"><a:solidFill><a:schemeClr val="phClr"/></a:solidFill></a:ln>
      <a:ln w="9525"><a:solidFill><a:schemeClr val="phClr"/></a:solidFill></a:ln>
    </a:lnStyleLst>
    <a:effectStyleLst>
      <a:effectStyle><a:effectLst/></a:effectStyle>
      <a:effectStyle><a:effectLst/></a:effectStyle>
      <a:effectStyle><a:effectLst/></a:effectStyle>
    </a:effectStyleLst>
    <a:bgFillStyleLst>
      <a:solidFill><a:schemeClr val="phClr"/></a:solidFill>
      <a:solidFill><a:schemeClr val="phClr"/></a:solidFill>
      <a:solidFill><a:schemeClr val="phClr"/></a:solidFill>
    </a:bgFillStyleLst>
  </a:fmtScheme>
</a:themeElements>
